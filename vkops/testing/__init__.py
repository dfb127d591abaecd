"""Tools for testing code that uses vkops.

`vkops.testing.reference` has a NumPy version of each op, with the op's name and arguments.
"""

from vkops.testing import reference
from vkops.testing._compare import assert_matches
from vkops.testing._values import Quantized

__all__ = ["Quantized", "assert_matches", "reference"]
