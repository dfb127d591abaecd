"""The check of indices for imitations, which all run on lavapipe."""

import numpy as np

from vkops.testing._indices import MOST_SHADERS, IndexCheck

_strays = np.zeros(1 + MOST_SHADERS, np.uint32)  # there, a device's address is one in the process
check_indices = IndexCheck(_strays, _strays.ctypes.data)
stray_indices = check_indices.news
