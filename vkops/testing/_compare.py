"""The one routine that compares a result with what was expected."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from vkops._dtypes import Array, is_complex, is_float, is_inexact, is_integer, part_dtype
from vkops._quant import Quant
from vkops._tensor import Tensor
from vkops.testing._values import Quantized

_MOST_SHOWN = 5


def assert_matches(
    actual: Any,
    expected: Any,
    *,
    ulp: float = 0,
    rtol: float = 0,
    atol: ArrayLike = 0,
    steps: int = 0,
    bitwise: bool = False,
) -> None:
    """Assert equal shape, dtype, quantization and values, element by element.

    Each side is a tensor, an array, a `Quantized`, or a list or tuple of them. Floats may differ
    by `ulp` last places of the expected value, plus `rtol` times it, plus `atol`; and integers by
    `steps`. A complex number's last place is that of its size. NaN matches NaN, and 0.0 matches
    -0.0, unless `bitwise` is set.

    Expected values may be more exact: float64 is rounded to any narrower float, and int64 or
    uint64 stands for any narrower integer too.

    >>> vk.testing.assert_matches(vk.exp([0.0, 1.0]), np.exp([0.0, 1.0]), ulp=4)
    """
    __tracebackhide__ = True
    if isinstance(actual, list | tuple):
        slack: dict[str, Any] = {"ulp": ulp, "rtol": rtol, "atol": atol, "steps": steps}
        if len(actual) != len(expected):
            raise AssertionError(f"got {len(actual)} results, expected {len(expected)}")
        for index, (one, other) in enumerate(zip(actual, expected, strict=True)):
            try:
                assert_matches(one, other, **slack, bitwise=bitwise)
            except AssertionError as error:
                raise AssertionError(f"result {index}: {error}") from None
        return
    (got, got_quant), (want, want_quant) = _parts(actual), _parts(expected)
    alike = any(test(got.dtype) and test(want.dtype) for test in (is_float, is_integer, is_complex))
    narrows = part_dtype(want.dtype).itemsize == 8 > part_dtype(got.dtype).itemsize and alike
    for name, found, wanted in (
        ("shape", got.shape, want.shape),
        ("dtype", got.dtype, got.dtype if narrows else want.dtype),
        ("quantization", got_quant, want_quant),
    ):
        if found != wanted:
            raise AssertionError(f"the {name} is {found}, expected {wanted}")
    if narrows and is_inexact(got.dtype):
        with np.errstate(over="ignore", under="ignore"):
            want = want.astype(got.dtype)
    bits = f"u{got.itemsize}" if got.itemsize <= 8 else "V16"
    wrong = np.asarray(
        got.view(bits) != want.view(bits) if got.dtype == want.dtype else got != want
    )
    if not bitwise and wrong.any():
        margin = np.broadcast_to(atol, want.shape)[wrong]
        wrong[wrong.copy()] = ~_close(got[wrong], want[wrong], ulp, rtol, margin, steps)
    if wrong.any():
        raise AssertionError(_differences(wrong, got, want))


def _differences(wrong: Array, got: Array, want: Array) -> str:
    """The first few, and the slice that holds all, which shows a bad edge or tile at a glance."""
    flat = np.flatnonzero(wrong)
    places = (tuple(map(int, np.unravel_index(each, wrong.shape))) for each in flat[:_MOST_SHOWN])
    shown = "; ".join(f"at {at} is {got[at]!s}, expected {want[at]!s}" for at in places)
    axes = range(wrong.ndim)
    along = (np.flatnonzero(wrong.any(tuple(set(axes) - {axis}))) for axis in axes)
    box = ", ".join(f"{each[0]}:{each[-1] + 1}" for each in along)
    within = f", all within [{box}]" if flat.size > 1 else ""
    more = "; ..." if flat.size > _MOST_SHOWN else ""
    return f"{flat.size:,} of {wrong.size:,} elements differ{within}: {shown}{more}"


def _parts(value: Any) -> tuple[Array, Quant | None]:
    if isinstance(value, Tensor):
        return value.numpy(), value.quant
    if isinstance(value, Quantized):
        return value.stored, value.quant
    return np.asarray(value), None


def _close(got: Array, want: Array, ulp: float, rtol: float, atol: Array, steps: int) -> Array:
    if is_complex(got.dtype):
        size = np.hypot(
            *(np.nan_to_num(each, posinf=0, neginf=0) / 2 for each in (want.real, want.imag))
        )
        margin = 2 * (ulp * np.spacing(size) + rtol * size) + atol
        parts = (got.real, want.real), (got.imag, want.imag)
        return np.asarray(np.all([_close(*pair, 0, 0, margin, 0) for pair in parts], 0))
    if not is_float(got.dtype):
        return np.asarray(np.abs(got.astype(object) - want.astype(object)) <= steps)
    with np.errstate(all="ignore"):
        below_largest = np.nextafter(ml_dtypes.finfo(want.dtype).max, want.dtype.type(0))
        last_place = np.spacing(np.minimum(np.abs(want), below_largest)).astype(np.float64)
        allowed = ulp * last_place + rtol * np.abs(want.astype(np.float64)) + atol
        near = np.abs(got.astype(np.float64) - want) <= allowed
    return np.asarray(near & np.isfinite(want) | (got == want) | np.isnan(got) & np.isnan(want))
