"""References of comparisons, logical and bitwise ops, and where."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._creation import quantize, requantize
from vkops.testing.reference._rules import common_dtype, is_float


def promoted(*values: Any) -> list[Array]:
    """Plain operands in their common dtype."""
    values = tuple(v if type(v) in (bool, int, float) else np.asarray(v) for v in values)
    common = common_dtype(*values)
    with np.errstate(over="ignore"):
        return [np.asarray(v, common) for v in values]


def _real(value: Any) -> Any:
    return value.real() if isinstance(value, Quantized) else value


def _comparison(function: np.ufunc) -> Callable[[Any, Any], Array]:
    @np.errstate(all="ignore")
    def reference(a: Any, b: Any) -> Array:
        if isinstance(a, Quantized) or isinstance(b, Quantized):
            a, b = (v.real() if isinstance(v, Quantized) else np.float32(v) for v in (a, b))
        elif any(is_float(np.asarray(v).dtype) for v in (a, b)):
            a, b = promoted(a, b)
        return np.asarray(function(a, b))

    return reference


def _on_real_values(function: np.ufunc) -> Callable[..., Array]:
    @np.errstate(all="ignore")
    def reference(*values: Any) -> Array:
        return np.asarray(function(*map(_real, values)))

    return reference


def _bitwise(function: np.ufunc) -> Callable[..., Array]:
    return lambda *values: np.asarray(function(*promoted(*values)))


def where(condition: Any, x: Any, y: Any, *, out_quant: Quant | None = None) -> Value:
    model = x if isinstance(x, Quantized) else y
    if not isinstance(model, Quantized):
        return np.where(_real(condition), *promoted(x, y))
    quant = out_quant or model.quant
    x, y = (
        requantize(v, quant) if isinstance(v, Quantized) else quantize(v, quant, model.dtype)
        for v in (x, y)
    )
    return Quantized(np.where(_real(condition), x.stored, y.stored), quant)


equal = _comparison(np.equal)
not_equal = _comparison(np.not_equal)
less = _comparison(np.less)
less_equal = _comparison(np.less_equal)
greater = _comparison(np.greater)
greater_equal = _comparison(np.greater_equal)
isnan = _on_real_values(np.isnan)
isinf = _on_real_values(np.isinf)
isfinite = _on_real_values(np.isfinite)
logical_and = _on_real_values(np.logical_and)
logical_or = _on_real_values(np.logical_or)
logical_xor = _on_real_values(np.logical_xor)
logical_not = _on_real_values(np.logical_not)
bitwise_and = _bitwise(np.bitwise_and)
bitwise_or = _bitwise(np.bitwise_or)
bitwise_xor = _bitwise(np.bitwise_xor)
invert = _bitwise(np.invert)
left_shift = _bitwise(np.left_shift)
right_shift = _bitwise(np.right_shift)
