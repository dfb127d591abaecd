"""The constants, and the names of the dtypes. These are NumPy's types, so `vk.int8(1)` works."""

import math

import ml_dtypes
import numpy as np

e, inf, nan, newaxis, pi = math.e, math.inf, math.nan, None, math.pi

bool = np.bool
int8, int16, int32, int64 = np.int8, np.int16, np.int32, np.int64
uint8, uint16, uint32, uint64 = np.uint8, np.uint16, np.uint32, np.uint64
float16, float32, bfloat16 = np.float16, np.float32, ml_dtypes.bfloat16

# No tensor has these. Libraries compare with them, and asking for one names the cure.
float64, complex64, complex128 = np.float64, np.complex64, np.complex128
