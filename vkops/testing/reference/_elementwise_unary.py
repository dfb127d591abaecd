"""References of unary math and activations. Floats are computed in float64 and rounded once."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._dtypes import BOOL, FLOAT16, INT8, INT16, UINT8, Array
from vkops._quant import Quant
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._elementwise_binary import multiply
from vkops.testing.reference._elementwise_conversions import requantize
from vkops.testing.reference._elementwise_logic import promoted
from vkops.testing.reference._elementwise_tables import erfc, litert_steps
from vkops.testing.reference._fixed_point import away, centred, to_stored
from vkops.testing.reference._rules import (
    common_dtype,
    is_float,
    is_integer,
    narrowed,
    value_range,
)

_FIXED_QUANTS = {
    "sigmoid": {UINT8: Quant(1 / 256), INT8: Quant(1 / 256, -128), INT16: Quant(1 / 32768)},
    "tanh": {UINT8: Quant(1 / 128, 128), INT8: Quant(1 / 128), INT16: Quant(1 / 32768)},
}


def unary(name: str, function: Callable[[Any], Any], exact: bool = False) -> Callable[..., Value]:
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
        x = narrowed(x)
        if exact:
            return np.asarray(function(x))
        dtype = x.dtype if is_float(x.dtype) else common_dtype(x.dtype, FLOAT16)
        return np.asarray(function(x.astype(dtype).astype(np.float64))).astype(dtype)

    return reference


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _gated(gate: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """`x * gate(x)`, with its limit of 0 at minus infinity."""
    return lambda x: np.maximum(x, -1e3) * gate(x)


def _whole(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    return lambda x: function(x) if is_float(x.dtype) else x


abs = unary("abs", np.abs, exact=True)
negative = unary("negative", np.negative, exact=True)
sign = unary("sign", np.sign, exact=True)
square = unary("square", np.square, exact=True)
floor = unary("floor", _whole(np.floor), exact=True)
ceil = unary("ceil", _whole(np.ceil), exact=True)
trunc = unary("trunc", _whole(np.trunc), exact=True)
rint = unary("rint", np.rint)
exp = unary("exp", np.exp)
log = unary("log", np.log)
sqrt = unary("sqrt", np.sqrt)
rsqrt = unary("rsqrt", lambda x: 1 / np.sqrt(x))
sin = unary("sin", np.sin)
cos = unary("cos", np.cos)
tanh = unary("tanh", np.tanh)
sigmoid = unary("sigmoid", _sigmoid)
hard_swish = unary("hard_swish", _gated(lambda x: np.clip(x + 3, 0, 6) / 6))
_gelu = unary("gelu", _gated(lambda x: erfc(-x / math.sqrt(2)) / 2))
_approximate_gelu = unary(
    "approximate_gelu", _gated(lambda x: _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)))
)


def gelu(x: Any, approximate: bool = False, *, out_quant: Quant | None = None) -> Value:
    return (_approximate_gelu if approximate else _gelu)(x, out_quant=out_quant)


def round(x: Any, decimals: int = 0, *, out_quant: Quant | None = None) -> Value:
    def rounded(x: Array) -> Any:
        if not is_float(x.dtype):
            nearest = np.frompyfunc(lambda n: builtins.round(n, decimals) % 2**64, 1, 1)
            return np.asarray(nearest(x), np.uint64).astype(x.dtype)
        wide = x.astype(np.promote_types(x.dtype, np.float32))
        overflows = np.isinf(wide * 10.0**decimals)
        return np.where(overflows, wide, np.round(wide, decimals)).astype(x.dtype)

    return unary("round", rounded, exact=True)(x, out_quant=out_quant)


def clip(x: Any, min: Any = None, max: Any = None, *, out_quant: Quant | None = None) -> Value:
    if isinstance(x, Quantized):
        quant, high = out_quant or x.quant, math.inf if max is None else max
        low = np.minimum(-math.inf if min is None else min, high)
        return to_stored(centred(requantize(x, quant)), quant, x.dtype, (low, high))
    result = narrowed(x)
    for bound, function, side in ((min, np.maximum, 0), (max, np.minimum, 1)):
        if type(bound) is int and is_integer(result.dtype):
            bound = (builtins.max, builtins.min)[side](bound, value_range(result.dtype)[side])
        if bound is not None:
            result = np.asarray(function(*promoted(result, bound)))
    return result


def _clamp(high: int | None) -> Callable[..., Value]:
    def reference(x: Any, *, out_quant: Quant | None = None) -> Value:
        if not isinstance(x, Quantized) and narrowed(x).dtype == BOOL:
            return narrowed(x)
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
