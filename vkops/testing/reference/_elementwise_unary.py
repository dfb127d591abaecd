"""References of unary math and activations. Floats are computed in float64 and rounded once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._dtypes import BOOL, FLOAT16, INT8, INT16, UINT8, Array, integer_range, promote
from vkops._ops.host_data import host_array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._elementwise_binary import multiply
from vkops.testing.reference._elementwise_conversions import requantize
from vkops.testing.reference._elementwise_logic import promoted
from vkops.testing.reference._elementwise_tables import erfc, litert_steps
from vkops.testing.reference._fixed_point import away, centred, to_stored

_FIXED_QUANTS = {
    "sigmoid": {UINT8: Quant(1 / 256), INT8: Quant(1 / 256, -128), INT16: Quant(1 / 32768)},
    "tanh": {UINT8: Quant(1 / 128, 128), INT8: Quant(1 / 128), INT16: Quant(1 / 32768)},
}


def _unary(name: str, function: Callable[[Any], Any], exact: bool = False) -> Callable[..., Value]:
    """With `exact`, the function runs in the operand's own dtype."""

    @np.errstate(all="ignore")
    def reference(x: Any, *, out_quant: Quant | None = None) -> Value:
        if isinstance(x, Quantized):
            quant = out_quant or _FIXED_QUANTS[name][x.dtype]
            steps = litert_steps(name, x, quant)
            if steps is None:
                real = np.maximum(x.real(), 0) if name == "log" else x.real()
                steps = away(function(real) / quant.scale)
            return to_stored(np.nan_to_num(steps), quant, x.dtype)
        x = host_array(x)
        if exact:
            return np.asarray(function(x))
        dtype = promote(x.dtype, FLOAT16)
        return np.asarray(function(x.astype(dtype).astype(np.float64))).astype(dtype)

    return reference


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _gated(gate: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """`x * gate(x)`, with its limit of 0 at minus infinity."""
    return lambda x: np.maximum(x, -1e3) * gate(x)


def _whole(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    return lambda x: function(x) if x.dtype.kind == "f" else x


abs = _unary("abs", np.abs, exact=True)
negative = _unary("negative", np.negative, exact=True)
sign = _unary("sign", np.sign, exact=True)
square = _unary("square", np.square, exact=True)
floor = _unary("floor", _whole(np.floor), exact=True)
ceil = _unary("ceil", _whole(np.ceil), exact=True)
exp = _unary("exp", np.exp)
log = _unary("log", np.log)
sqrt = _unary("sqrt", np.sqrt)
rsqrt = _unary("rsqrt", lambda x: 1 / np.sqrt(x))
sin = _unary("sin", np.sin)
cos = _unary("cos", np.cos)
tanh = _unary("tanh", np.tanh)
sigmoid = _unary("sigmoid", _sigmoid)
hard_swish = _unary("hard_swish", _gated(lambda x: np.clip(x + 3, 0, 6) / 6))
_gelu = _unary("gelu", _gated(lambda x: erfc(-x / math.sqrt(2)) / 2))
_approximate_gelu = _unary(
    "approximate_gelu", _gated(lambda x: _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)))
)


def gelu(x: Any, approximate: bool = False, *, out_quant: Quant | None = None) -> Value:
    return (_approximate_gelu if approximate else _gelu)(x, out_quant=out_quant)


def round(x: Any, decimals: int = 0, *, out_quant: Quant | None = None) -> Value:
    def rounded(x: Array) -> Any:
        if x.dtype.kind != "f":
            return np.round(x.astype(np.float64), min(decimals, 0)).astype(np.int64).astype(x.dtype)
        wide = x.astype(np.promote_types(x.dtype, np.float32))
        overflows = np.isinf(wide * 10.0**decimals)
        return np.where(overflows, wide, np.round(wide, decimals)).astype(x.dtype)

    return _unary("round", rounded, exact=True)(x, out_quant=out_quant)


def clip(x: Any, min: Any = None, max: Any = None, *, out_quant: Quant | None = None) -> Value:
    if isinstance(x, Quantized):
        quant, high = out_quant or x.quant, math.inf if max is None else max
        low = np.minimum(-math.inf if min is None else min, high)
        return to_stored(centred(requantize(x, quant)), quant, x.dtype, (low, high))
    result = host_array(x)
    for bound, function, side in ((min, np.maximum, 0), (max, np.minimum, 1)):
        if type(bound) is int and result.dtype.kind in "iu":
            bound = int(function(float(bound), integer_range(result.dtype)[side]))
        if bound is not None:
            result = np.asarray(function(*promoted(result, bound)))
    return result


def _clamp(high: int | None) -> Callable[..., Value]:
    def reference(x: Any, *, out_quant: Quant | None = None) -> Value:
        if not isinstance(x, Quantized) and host_array(x).dtype == BOOL:
            return host_array(x)
        return clip(x, 0, high, out_quant=out_quant)

    return reference


relu, relu6 = _clamp(None), _clamp(6)


@np.errstate(all="ignore")
def prelu(x: Any, alpha: Any, *, out_quant: Quant | None = None) -> Value:
    if not isinstance(x, Quantized):
        x, alpha = promoted(x, alpha)
        return np.asarray(np.where(x < 0, x * alpha, x))
    assert out_quant is not None
    sloped = multiply(x, alpha, out_quant=out_quant)
    assert isinstance(sloped, Quantized)
    kept = requantize(x, out_quant)
    return Quantized(np.where(centred(x) < 0, sloped.stored, kept.stored), out_quant)
