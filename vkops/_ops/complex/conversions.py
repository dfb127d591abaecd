"""Ops that make, convert or choose complex numbers."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._dtypes import BOOL, FLOAT64, as_dtype, is_complex
from vkops._ops.complex.parts import Parts
from vkops._ops.complex.table import complex_dtype, form, parts_of
from vkops._ops.engine import refuse_complex
from vkops._ops.operands import as_tensor, as_tensors, device_of, operand_group
from vkops._ops.views import as_array
from vkops._runtime.device import Device
from vkops._tensor import Tensor, TensorLike


@form
def astype(
    x: TensorLike,
    dtype: DTypeLike,
    *,
    overflow: str = "wrap",
    copy: bool = True,
    device: Device | None = None,
) -> Tensor:
    x = as_tensor(x) if device is None else ops.asarray(x, device=device)
    if (wanted := as_dtype(dtype)) in (BOOL, x.dtype):
        result = x != 0 if wanted == BOOL else +x
    else:
        result = Parts.of(x, complex_dtype(dtype)).joined()
    return result if x._is_scalar else as_array(result)


@form
def where(condition: TensorLike, x: TensorLike, y: TensorLike) -> Any:
    condition = as_tensor(condition, device_of(x, y))
    if is_complex(condition.dtype):
        return ops.where(condition != 0, x, y)
    z, w = parts_of(*operand_group(x, y, device=device_of(condition)))
    return w.unless(condition, z.re, z.im)


@form
def arange(
    start: float = 0,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: Device | None = None,
) -> Tensor:
    return ops.arange(start, stop, step, FLOAT64, device=device).astype(complex_dtype(dtype))


@form
def nan_to_num(
    x: TensorLike,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Any:
    x = as_tensor(x)
    parts = [ops.nan_to_num(each, copy, nan, posinf, neginf) for each in Parts.of(x).spread()]
    return Parts(*parts) if copy or x._is_scalar else x


@form
def interp(
    x: TensorLike, xp: TensorLike, fp: TensorLike, left: Any = None, right: Any = None
) -> Parts:
    refuse_complex(interp, [each.spec for each in as_tensors(x, xp)])
    values = as_tensor(fp, device_of(x, xp))
    complex_dtype(None, values)

    def along(part: Any) -> Tensor:
        ends = (None if each is None else part(each) for each in (left, right))
        return ops.interp(x, xp, part(values), *ends)

    return Parts(along(np.real), along(np.imag))
