"""One call of an op with random operands, as data that `vkops check` and the tests both run."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import vkops
from vkops._arguments import Shape
from vkops._capabilities import Capabilities
from vkops._dtypes import (
    FLOAT64,
    FOUR_BIT_DTYPES,
    Array,
    at_least_float32,
    integer_range,
    is_complex,
    is_float,
    is_long,
    part_dtype,
)
from vkops._quant import Quant, channels
from vkops._variants import Variant
from vkops.testing import reference
from vkops.testing._compare import assert_matches
from vkops.testing._standard_forms import STANDARD_FORMS
from vkops.testing._values import Quantized, Value, on_device
from vkops.testing.reference._products import terms

_ASSIGNING = (
    "add_at",
    "multiply.at",
    "maximum.at",
    "minimum.at",
    "fill_diagonal",
    "put_along_axis",
    "copyto",
    "putmask",
)


@dataclass(frozen=True)
class Case:
    """`op` names both the vkops op and its reference. Arrays in the arguments are uploaded."""

    op: str
    kind: str  # the column of the op table: a dtype's name, or "quantized int8" and the like
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    tolerance: Mapping[str, Any] = field(default_factory=dict)  # keywords of assert_matches
    variant: Variant = field(default_factory=Variant)  # in place of the rules' choice
    # Given a device's capabilities, the fields to plan as if it had.
    as_if: Callable[[Capabilities], Mapping[str, Any]] | None = None
    waits: bool = False  # for values, so it cannot be traced

    @property
    def is_by_default(self) -> bool:
        """Whether it runs as a user's call would."""
        return self.variant == Variant() and self.as_if is None

    def planning(self, device: vkops.Device) -> vkops.Device:
        if self.is_by_default:
            return device
        changes = self.as_if(device._capabilities) if self.as_if else {}
        return device._with(variant=self.variant, tuned={}, **changes)

    @property
    def function(self) -> Callable[..., Any]:
        return STATEMENTS.get(self.op) or operator.attrgetter(self.op)(vkops)

    def expected(self) -> Any:
        return operator.attrgetter(self.op)(reference)(*self.args, **self.kwargs)

    def check(self, device: vkops.Device) -> None:
        """Assert that the op's result on `device` matches the reference's."""
        with self.planning(device) as device:
            keywords = {name: on_device(value, device) for name, value in self.kwargs.items()}
            actual = self.function(*on_device(self.args, device), **keywords)
        expected = self.expected()
        if standard := STANDARD_FORMS.get(self.op):
            actual, expected = standard(actual), standard(expected)
        assert_matches(actual, expected, **self.tolerance)
        if (found := _dtypes(actual)) != (wanted := _dtypes(expected)):
            raise AssertionError(f"the dtypes are {found}, expected {wanted}")


def _dtypes(result: Any) -> Any:
    return [*map(_dtypes, result)] if isinstance(result, list | tuple) else result.dtype.name


def random_array(rng: np.random.Generator, shape: Any, dtype: DTypeLike) -> Array:
    """Integers over the dtype's whole range, or floats of a few units."""
    dtype = np.dtype(dtype)
    if is_complex(dtype):
        real, imaginary = (random_array(rng, shape, part_dtype(dtype)) for _ in range(2))
        return np.asarray(real + 1j * imaginary, dtype)
    if is_float(dtype):
        return np.asarray(rng.standard_normal(shape, at_least_float32(dtype)) * 3, dtype)
    drawn = FOUR_BIT_DTYPES.get(dtype, dtype)
    return np.asarray(rng.integers(*integer_range(dtype), shape, drawn, endpoint=True), dtype)


def moderate(x: Array) -> Array:
    """For ops that work in float32: 64-bit integers cut to 48 bits, so that it holds squares."""
    return np.abs(x >> 16) if is_long(x.dtype) else x


def random_quant(rng: np.random.Generator, dtype: DTypeLike) -> vkops.Quant:
    """A quantization that spans a few units. int16's zero point is 0, as LiteRT requires."""
    dtype = np.dtype(dtype)
    lowest, highest = integer_range(dtype)
    zero_point = int(rng.integers(lowest + 64, highest - 64)) if dtype.itemsize == 1 else 0
    return vkops.Quant(rng.uniform(4, 24) / (highest - lowest), zero_point)


def random_quantized(rng: np.random.Generator, shape: Any, dtype: DTypeLike) -> Quantized:
    return Quantized(random_array(rng, shape, dtype), random_quant(rng, dtype))


def _on_copy(change: Callable[..., None]) -> Callable[..., vkops.Tensor]:
    def changed(x: vkops.Tensor, *arguments: Any) -> vkops.Tensor:
        x = vkops.array(x)
        change(x, *arguments)
        return x

    return changed


def _first_draw(seed: int, method: str, *args: Any, **kwargs: Any) -> Any:
    return getattr(vkops.random.default_rng(seed), method)(*args, **kwargs)


# Indexing, assignment and random draws as functions, which their references are.
STATEMENTS: dict[str, Callable[..., vkops.Tensor]] = {
    "getitem": operator.getitem,
    "setitem": _on_copy(operator.setitem),
    **{name: _on_copy(operator.attrgetter(name)(vkops)) for name in _ASSIGNING},
    "default_rng": _first_draw,
}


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
    """The sums of an integer case, with the bias: exact, or as floats where they have 64 bits."""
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
    held = FLOAT64 if case.kind == "float64" and case.op in ("matmul", "linear") else np.float32
    x, w = (np.abs(each, dtype=held) for each in case.args)
    sizes = getattr(reference, case.op)(x, w, **{**case.kwargs, "bias": None})
    depth = x.shape[-1] if case.op == "matmul" else w.size / max(w.shape[channel_axis(case.op)], 1)
    bias = np.abs(case.kwargs.get("bias", 0)).max(initial=0)
    return {
        "ulp": 1,
        "atol": (sizes + bias) * (2 + depth**0.5) * np.finfo(held).eps
        + sizes * rounded_terms * 2.0**-11,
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
