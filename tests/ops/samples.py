"""Inputs that reach the corners of each dtype."""

import numpy as np

from vkops._dtypes import integer_range
from vkops.testing._case import random_array

SPECIAL_FLOATS = [0, 0.25, 0.5, 1, 1.5, 2, 3, 7, 100.5, 65504, np.inf, np.nan]


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.array(SPECIAL_FLOATS + [-value for value in SPECIAL_FLOATS], dtype)
    lowest, highest = integer_range(dtype)
    near = [base + step for base in (lowest, 0, highest // 2, highest) for step in range(-3, 4)]
    roots = [sign * 2**bits for bits in (4, 8, 15, 16) for sign in (1, -1)]
    return np.array(sorted({v for v in near + roots + [31] if lowest <= v <= highest}), dtype)


def pairs(a_dtype, b_dtype=None, seed=0):
    """Two vectors of prime length: every pair of edge values, then random ones."""
    rng = np.random.default_rng(seed)
    grids = np.meshgrid(edge_values(a_dtype), edge_values(b_dtype or a_dtype))
    return [
        np.concatenate([grid.ravel(), random_array(rng, 2003 - grid.size, grid.dtype)])
        for grid in grids
    ]


def all_halves():
    return np.arange(2**16, dtype=np.uint16).view(np.float16)


def every_exponent(per_exponent=64, seed=0):
    """Normal float32 values of both signs from every exponent, and the special values."""
    rng = np.random.default_rng(seed)
    exponents = np.repeat(np.arange(1, 255, dtype=np.uint32), per_exponent) << 23
    rest = rng.integers(2**32, size=exponents.size, dtype=np.uint32) & 0x807FFFFF
    return np.concatenate([(exponents | rest).view(np.float32), edge_values("float32")])


FLUSHED = float(np.finfo(np.float32).tiny)  # float32 subnormal results may become zero
