"""Random calls of products and of attention. Quantized results use their whole range."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vkops._arguments import Shape
from vkops._dtypes import Array, integer_range, is_float
from vkops._quant import Quant, channels
from vkops.testing import reference
from vkops.testing._case import Case, random_array, random_quantized
from vkops.testing._values import Quantized, Value
from vkops.testing.reference._products import terms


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
SIXTEEN_BY_EIGHT = Kind("int16", "int8", quantized=True, per_channel=True)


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
    floats = is_float(x.dtype) or is_float(w.dtype)
    if bias_shape is not None and floats:
        attributes["bias"] = random_array(rng, bias_shape, kind.x)
    elif bias_shape is not None:
        long = kind.quantized and x.dtype == np.int16
        reach, dtype = (2**24, np.int64) if long else (20000, np.int32)
        attributes["bias"] = np.asarray(rng.integers(-reach, reach, bias_shape, dtype))
    case = Case(op, str(kind), (x, w), attributes)
    if floats:
        return replace(case, tolerance=float_tolerance(case))
    if kind.quantized:
        return replace(case, kwargs={**attributes, "out_quant": _covering_quant(case)})
    return case


def random_weights(
    rng: np.random.Generator,
    shape: Shape,
    dtype: str,
    axis: int | None,
    block_size: int | None = None,
    *,
    offset: bool = False,
) -> Quantized:
    """With a scale for each channel or block along `axis`, and with `offset` a zero point too."""
    form = [] if axis is None else [shape[axis]]
    if axis is not None and block_size:
        form = list(shape)
        form[axis] = -(-shape[axis] // block_size)
    lowest, highest = integer_range(np.dtype(dtype))
    stored, zero_points = (rng.integers(lowest, highest + 1, each) for each in (shape, form))
    scales = rng.uniform(2, 6, form) / (highest - lowest)
    quant = Quant(scales, zero_points if offset else (lowest + highest + 1) // 2, axis, block_size)
    return Quantized(stored.astype(dtype), quant)


def weights_case(
    rng: np.random.Generator, op: str, x_shape: Shape, dtype: str, w: Quantized, **attributes: Any
) -> Case:
    """A product of float activations and quantized weights."""
    x = random_array(rng, x_shape, dtype)
    real = Case(op, "", (x, w.real()), attributes)
    tolerance = float_tolerance(real, rounded_terms=dtype == "float16")
    return Case(op, f"quantized {w.dtype}", (x, w), attributes, tolerance)


def accumulators(case: Case) -> Array:
    """The sums of an integer case, with the bias: exact, or in float32 where they have 64 bits."""
    x = case.args[0]
    exact = np.float64 if isinstance(x, Quantized) and x.dtype == np.int16 else np.int32
    x, w = (each.astype(exact) for each in terms(*case.args))
    options = ("activation", "dtype", "out_quant", "rounding")
    geometry = {name: value for name, value in case.kwargs.items() if name not in options}
    return np.asarray(getattr(reference, case.op)(x, w, **geometry))


def channel_axis(op: str) -> int:
    return -1 if op in ("matmul", "depthwise_conv2d") else 0


def _operands(
    rng: np.random.Generator, op: str, kind: Kind, x_shape: Shape, w_shape: Shape
) -> tuple[Value, Value]:
    if not kind.quantized:
        return random_array(rng, x_shape, kind.x), random_array(rng, w_shape, kind.w)
    x, w = random_quantized(rng, x_shape, kind.x), random_quantized(rng, w_shape, kind.w)
    if kind.per_channel:
        axis = channel_axis(op)
        w = Quantized(w.stored, Quant(rng.uniform(0.01, 0.02, w_shape[axis]), axis=axis))
    return x, w


def _covering_quant(case: Case) -> Quant:
    """The quantization whose values span the accumulators, centred on them."""
    x, w = case.args
    sums = accumulators(case)
    low, high = (float(sums.min()), float(sums.max())) if sums.size else (0.0, 0.0)
    if x.dtype == np.int16:
        step = max(-low, high, 2**15) / (2**15 - 1)
        return Quant(step * x.quant.scale * channels(w.quant)[0].max())
    step = (high - low) / 255 if high - low >= 256 else 1.00001
    lowest, highest = integer_range(x.dtype)
    zero_point = round((lowest + highest) / 2 - (low + high) / 2 / step)
    scale = step * x.quant.scale * channels(w.quant)[0].max()
    return Quant(scale, min(max(zero_point, lowest), highest))


def float_tolerance(case: Case, *, rounded_terms: bool = False) -> dict[str, Any]:
    """Rounding errors grow with the size of the terms, and with the root of their number.

    `rounded_terms` allows for weights that are rounded to float16 as they are unpacked.
    """
    x, w = (np.abs(each, dtype=np.float32) for each in case.args)
    sizes = getattr(reference, case.op)(x, w, **{**case.kwargs, "bias": None})
    depth = x.shape[-1] if case.op == "matmul" else w.size / max(w.shape[channel_axis(case.op)], 1)
    bias = np.abs(case.kwargs.get("bias", 0)).max(initial=0)
    return {
        "ulp": 1,
        "atol": (sizes + bias) * (2 + depth**0.5) * 2.0**-23 + sizes * rounded_terms * 2.0**-11,
    }


def attention_tolerance(dtype: str) -> dict[str, float]:
    """For operands of about 1. Cooperative matrices round the weights to float16."""
    return {"ulp": 1, "atol": 1e-3 if dtype == "float16" else 5e-6}


def attention_case(
    rng: np.random.Generator,
    dtype: str,
    q: Shape,
    k: Shape,
    value_size: int | None = None,
    **keywords: Any,
) -> Case:
    v = (*k[:-1], k[-1] if value_size is None else value_size)
    operands = tuple(rng.standard_normal(shape, np.float32).astype(dtype) for shape in (q, k, v))
    return Case("attention", dtype, operands, keywords, attention_tolerance(dtype))
