"""Tools for testing code that uses vkops."""

from vkops.testing import reference
from vkops.testing._compare import assert_matches
from vkops.testing._values import Quantized

__all__ = ["Quantized", "assert_matches", "reference"]
