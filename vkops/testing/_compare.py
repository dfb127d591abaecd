"""The one routine that compares a result with what was expected."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vkops._dtypes import Array
from vkops._quant import Quant
from vkops._tensor import Tensor
from vkops.testing._values import Quantized


def assert_matches(
    actual: Any,
    expected: Any,
    *,
    ulp: float = 0,
    atol: ArrayLike = 0,
    steps: int = 0,
    bitwise: bool = False,
) -> None:
    """Assert equal shape, dtype, quantization and values, element by element.

    Each side is a tensor, an array, a `Quantized`, or a list or tuple of them. Floats may differ
    by `ulp` last places of the expected value plus `atol`, and integers by `steps`. NaN matches
    NaN, and 0.0 matches -0.0, unless `bitwise` is set.
    """
    __tracebackhide__ = True
    if isinstance(actual, list | tuple):
        if len(actual) != len(expected):
            raise AssertionError(f"got {len(actual)} results, expected {len(expected)}")
        for one, other in zip(actual, expected, strict=True):
            assert_matches(one, other, ulp=ulp, atol=atol, steps=steps, bitwise=bitwise)
        return
    (got, got_quant), (want, want_quant) = _parts(actual), _parts(expected)
    for name, found, wanted in (
        ("shape", got.shape, want.shape),
        ("dtype", got.dtype, want.dtype),
        ("quantization", got_quant, want_quant),
    ):
        if found != wanted:
            raise AssertionError(f"the {name} is {found}, expected {wanted}")
    bits = f"u{got.itemsize}"
    wrong = np.asarray(got.view(bits) != want.view(bits))
    if not bitwise and wrong.any():
        slack = np.broadcast_to(atol, want.shape)[wrong]
        wrong[wrong.copy()] = ~_close(got[wrong], want[wrong], ulp, slack, steps)
    if wrong.any():
        first = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        raise AssertionError(
            f"{np.count_nonzero(wrong):,} of {wrong.size:,} elements differ; the first, at "
            f"{first}, is {got[first]}, expected {want[first]}"
        )


def _parts(value: Any) -> tuple[Array, Quant | None]:
    if isinstance(value, Tensor):
        return value.numpy(), value.quant
    if isinstance(value, Quantized):
        return value.stored, value.quant
    return np.asarray(value), None


def _close(got: Array, want: Array, ulp: float, atol: Array, steps: int) -> Array:
    if got.dtype.kind != "f":
        return np.asarray(np.abs(got.astype(np.int64) - want.astype(np.int64)) <= steps)
    with np.errstate(all="ignore"):
        below_largest = np.nextafter(np.finfo(want.dtype).max, want.dtype.type(0))
        last_place = np.spacing(np.minimum(np.abs(want), below_largest)).astype(np.float64)
        near = np.abs(got.astype(np.float64) - want) <= ulp * last_place + atol
    return np.asarray(near & np.isfinite(want) | (got == want) | np.isnan(got) & np.isnan(want))
