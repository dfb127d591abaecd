"""Costly functions of 8-bit integers, as tables of their 256 results."""

import math

import numpy as np

from vkops._dtypes import BOOL, FLOAT16, Array, DType
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.levels import Function


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


FUNCTIONS: dict[int, Function] = {
    Op.EXP: np.exp,
    Op.LOG: np.log,
    Op.SQRT: np.sqrt,
    Op.RSQRT: lambda x: 1 / np.sqrt(x),
    Op.SIN: np.sin,
    Op.COS: np.cos,
    Op.TANH: np.tanh,
    Op.SIGMOID: _sigmoid,
    Op.HARD_SWISH: lambda x: x * np.clip(x + 3, 0, 6) / 6,
    Op.GELU: lambda x: x * np.vectorize(math.erfc)(x * -math.sqrt(0.5)) / 2,
    Op.APPROXIMATE_GELU: lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
}


def new_code(function: Function) -> int:
    """The code of the next row. build_shaders.py counts the rows in the same order."""
    code = max(*FUNCTIONS, Op.FIRST_ROW - 1) + 1
    FUNCTIONS[code] = function
    return code


def every_byte(dtype: DType) -> Array:
    """The values of an 8-bit dtype, in the order of their bits."""
    return np.arange(2 if dtype == BOOL else 256).astype(dtype)


@np.errstate(all="ignore")
def half_table(op: int, dtype: DType) -> Array:
    results = FUNCTIONS[op](every_byte(dtype).astype(np.float64))
    return np.where(np.isnan(results), np.nan, results).astype(FLOAT16)
