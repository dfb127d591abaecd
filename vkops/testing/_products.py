"""Random calls of the products, whose quantized results use their whole range."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vkops._arguments import Shape
from vkops._dtypes import Array, integer_range
from vkops._quant import Quant, channels
from vkops.testing import reference
from vkops.testing._case import Case, random_array, random_quantized
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._products_arithmetic import terms


@dataclass(frozen=True)
class Kind:
    """The dtypes of x and w, and whether they are quantized."""

    x: str
    w: str
    quantized: bool = False
    per_channel: bool = False

    def __str__(self) -> str:
        return f"quantized {self.x}" if self.quantized else self.x


KINDS = {
    **{name: Kind(name, name) for name in ("float32", "float16", "int8", "uint8", "int32")},
    "quantized uint8": Kind("uint8", "uint8", quantized=True),
    "quantized int8": Kind("int8", "int8", quantized=True),
    "per-channel uint8": Kind("uint8", "int8", quantized=True, per_channel=True),
    "per-channel int8": Kind("int8", "int8", quantized=True, per_channel=True),
}


def random_case(
    rng: np.random.Generator,
    op: str,
    kind: Kind,
    x_shape: Shape,
    w_shape: Shape,
    bias_shape: Shape | None,
    **attributes: Any,
) -> Case:
    """A call of `op`. `attributes` are its geometry: stride, padding and the like."""
    x, w = _operands(rng, op, kind, x_shape, w_shape)
    floats = "f" in (x.dtype.kind, w.dtype.kind)
    if bias_shape is not None and floats:
        attributes["bias"] = random_array(rng, bias_shape, kind.x)
    elif bias_shape is not None:
        attributes["bias"] = np.asarray(rng.integers(-20000, 20000, bias_shape, np.int32))
    case = Case(op, str(kind), (x, w), attributes)
    if floats:
        return replace(case, tolerance=_float_tolerance(case))
    if kind.quantized:
        return replace(case, kwargs={**attributes, "out_quant": _covering_quant(case)})
    return case


def accumulators(case: Case) -> Array:
    """The exact sums of an integer case, with the bias."""
    x, w = (each.astype(np.int32) for each in terms(*case.args))
    options = ("activation", "dtype", "out_quant", "rounding")
    geometry = {name: value for name, value in case.kwargs.items() if name not in options}
    return np.asarray(getattr(reference, case.op)(x, w, **geometry))


def _channel_axis(op: str) -> int:
    return -1 if op in ("matmul", "depthwise_conv2d") else 0


def _operands(
    rng: np.random.Generator, op: str, kind: Kind, x_shape: Shape, w_shape: Shape
) -> tuple[Value, Value]:
    if not kind.quantized:
        return random_array(rng, x_shape, kind.x), random_array(rng, w_shape, kind.w)
    x, w = random_quantized(rng, x_shape, kind.x), random_quantized(rng, w_shape, kind.w)
    if kind.per_channel:
        axis = _channel_axis(op)
        w = Quantized(w.stored, Quant(rng.uniform(0.01, 0.02, w_shape[axis]), axis=axis))
    return x, w


def _covering_quant(case: Case) -> Quant:
    """The quantization whose 256 values span the accumulators, centred on them."""
    x, w = case.args
    sums = accumulators(case)
    low, high = (float(sums.min()), float(sums.max())) if sums.size else (0.0, 0.0)
    step = (high - low) / 255 if high - low >= 256 else 1.00001
    lowest, highest = integer_range(x.dtype)
    zero_point = round((lowest + highest) / 2 - (low + high) / 2 / step)
    scale = step * x.quant.scale * channels(w.quant)[0].max()
    return Quant(scale, min(max(zero_point, lowest), highest))


def _float_tolerance(case: Case) -> dict[str, Any]:
    """Rounding errors grow with the size of the terms, and with the root of their number."""
    x, w = (np.abs(each, dtype=np.float32) for each in case.args)
    sizes = getattr(reference, case.op)(x, w, **{**case.kwargs, "bias": None})
    depth = x.shape[-1] if case.op == "matmul" else w.size / max(w.shape[_channel_axis(case.op)], 1)
    bias = np.abs(case.kwargs.get("bias", 0)).max(initial=0)
    return {"ulp": 1, "atol": (sizes + bias) * (2 + depth**0.5) * 2.0**-23}
