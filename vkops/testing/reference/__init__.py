"""A NumPy reference for every op, with the op's name and arguments.

They take and return arrays, and `Quantized` where the op takes or returns a quantized tensor.
"""

from vkops.testing.reference._boxes import *  # noqa: F403
from vkops.testing.reference._elementwise import *  # noqa: F403
from vkops.testing.reference._functions import *  # noqa: F403
from vkops.testing.reference._indexing import *  # noqa: F403
from vkops.testing.reference._layout import *  # noqa: F403
from vkops.testing.reference._networks import *  # noqa: F403
from vkops.testing.reference._products import *  # noqa: F403
from vkops.testing.reference._random import *  # noqa: F403
from vkops.testing.reference._reduce import *  # noqa: F403
from vkops.testing.reference._scan import *  # noqa: F403
from vkops.testing.reference._sort import *  # noqa: F403
from vkops.testing.reference._statistics import *  # noqa: F403
