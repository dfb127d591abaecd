"""Makes public functions from the rows of functions.py, and from other functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Protocol

import numpy as np

from vkops._kernels.elementwise.byte_tables import new_code
from vkops._kernels.elementwise.formulas import real
from vkops._kernels.elementwise.levels import Function
from vkops._ops.core import as_tensor
from vkops._ops.elementwise.unary_checks import Unary
from vkops._ops.engine import Arguments, Result, apply, op
from vkops._quant import Quant
from vkops._tensor import Tensor, TensorLike


class Smooth(Protocol):
    def __call__(self, x: TensorLike, *, out_quant: Quant | None = None) -> Tensor: ...


ROWS: dict[str, Smooth] = {}


def smooth(name: str, in_numpy: Function, summary: str, example: float = 0.5) -> Smooth:
    """The op `name`. `in_numpy` fills its tables, for 8-bit and quantized operands."""
    row = Unary(new_code(in_numpy), real(in_numpy))

    def function(x: TensorLike, *, out_quant: Quant | None = None) -> Tensor:
        return apply(row.check, (as_tensor(x),), out_quant)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"{summary}\n\nIntegers give floats. A quantized `x` needs `out_quant`, the result's "
        f"quantization.\n\n>>> round(vk.{name}({example}).item(), 4)\n"
        f"{round(float(in_numpy(np.array(example))), 4)}"
    )
    ROWS[name] = op(function)
    return ROWS[name]


def renamed(function: Callable[Arguments, Result], name: str) -> Callable[Arguments, Result]:
    """`function` under the name that NumPy or the Array API has for it."""

    @functools.wraps(function)
    def same(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return function(*args, **kwargs)

    same.__doc__ = f"Another name for `{function.__name__}`."
    same.__name__ = same.__qualname__ = name
    return op(same)
