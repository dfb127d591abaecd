"""Steps on quantized values: LiteRT's formula where it has one, and real numbers elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from vkops._arguments import UNBOUNDED
from vkops._dtypes import FLOAT32, INT8, INT16, DType, integer_range
from vkops._kernels.elementwise.codes import Domain, Headroom, Op
from vkops._kernels.elementwise.expression import Literal, Operand, Source, Step, constant
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.fixed_point import split_multiplier, stored_bounds
from vkops._quant import Quant, channels, per_tensor
from vkops._spec import Spec

_WEIGHT_BITS = 45  # times a 17-bit value, two of them still sum within 64 bits
_DWARFS = 2.0**18  # one step of an operand this much coarser saturates, whatever the other is


@dataclass(frozen=True)
class Scaled:
    """A source of stored integers, with what they stand for."""

    source: Source
    scale: float
    zero_point: int


@dataclass(frozen=True)
class Result:
    """The quantization to produce, and the real bounds of the fused activation."""

    spec: Spec
    bounds: tuple[float, float] = UNBOUNDED

    @property
    def scale(self) -> float:
        return per_tensor("out_quant", self.spec.quant)[0]

    @property
    def stored_bounds(self) -> tuple[int, int]:
        return stored_bounds(self.bounds, self.spec.quant, self.spec.dtype)

    def step(self, op: Op, operands: Sequence[Scaled], *own: int) -> Step:
        zero_point = per_tensor("out_quant", self.spec.quant)[1]
        zero_points = (zero_point, operands[0].zero_point, operands[-1].zero_point)
        sources = tuple(operand.source for operand in operands)
        parameters = (*self.stored_bounds, *zero_points, *own)
        return Step(op, Domain.QUANTIZED, sources, self.spec.dtype, parameters)

    def litert_takes(self, *operands: Scaled) -> bool:
        """LiteRT's int16 kernels need zero points of 0, without which their products overflow."""
        return self.spec.dtype != INT16 or not any(operand.zero_point for operand in operands)


def scaled(source: Source, spec: Spec) -> Scaled:
    return Scaled(source, *per_tensor("a quantized operand", spec.quant))


def add(a: Scaled, b: Scaled, result: Result, b_sign: int = 1) -> Step:
    headroom = Headroom.ADD_16 if result.spec.dtype == INT16 else Headroom.ADD_8
    twice_larger = 2 * max(a.scale, b.scale)
    final = split_multiplier(twice_larger / (2**headroom * result.scale))
    if final[1] > 0 or not result.litert_takes(a, b):
        return result.step(Op.REAL_ADD, (a, b), *exact_weights(a, b, b_sign, result.scale))
    a_sign = 1
    if a.scale < b.scale:
        a, a_sign, b, b_sign = b, b_sign, a, a_sign
    smaller = split_multiplier(b.scale / twice_larger)
    return result.step(Op.ADD, (a, b), a_sign << headroom - 1, b_sign, *smaller, *final)


def subtract(a: Scaled, b: Scaled, result: Result) -> Step:
    return add(a, b, result, -1)


def multiply(a: Scaled, b: Scaled, result: Result) -> Step:
    ratio = a.scale * b.scale / result.scale
    if result.litert_takes(a, b):
        return result.step(Op.MULTIPLY, (a, b), *split_multiplier(ratio))
    return result.step(Op.REAL_MULTIPLY, (a, b), *_soft_float(ratio))


def divide(a: Scaled, b: Scaled, result: Result) -> Step:
    return result.step(Op.DIVIDE, (a, b), *split_multiplier(a.scale / (b.scale * result.scale)))


def squared_difference(a: Scaled, b: Scaled, result: Result) -> Step:
    twice_larger = 2 * max(a.scale, b.scale)
    final = split_multiplier(twice_larger**2 / (4**Headroom.SQUARED_DIFFERENCE * result.scale))
    if final[1] > 0 or result.spec.dtype != INT8:
        weights = exact_weights(a, b, -1, math.sqrt(result.scale))
        return result.step(Op.REAL_SQUARED_DIFFERENCE, (a, b), *weights)
    first, second = (split_multiplier(each.scale / twice_larger) for each in (a, b))
    return result.step(Op.SQUARED_DIFFERENCE, (a, b), *first, *second, *final)


def maximum(a: Scaled, b: Scaled, result: Result) -> Step:
    return _on_stored_values(Op.MAXIMUM, a, b, result)


def minimum(a: Scaled, b: Scaled, result: Result) -> Step:
    return _on_stored_values(Op.MINIMUM, a, b, result)


def _on_stored_values(op: Op, a: Scaled, b: Scaled, result: Result) -> Step:
    sources = (requantized(a, result.spec), requantized(b, result.spec))
    bounds = UNBOUNDED if result.bounds == UNBOUNDED else result.stored_bounds
    return plain_step(op, sources, result.spec.dtype, bounds)


def requantize(x: Scaled, result: Result) -> Step:
    return result.step(Op.CONVERT, (x,), *split_multiplier(x.scale / result.scale))


def requantized(x: Scaled, output: Spec) -> Source:
    """`x` in the output's quantization: itself, if it has that already."""
    same = Quant(x.scale, x.zero_point) == output.quant and x.source.dtype == output.dtype
    return x.source if same else requantize(x, Result(output))


def quantize(x: Source, output: Spec) -> Step:
    sources = (x, *_scales_and_zero_points(output))
    return Step(Op.QUANTIZE, Domain.QUANTIZED, sources, output.dtype, integer_range(output.dtype))


def dequantize(x: Source, spec: Spec, dtype: DType = FLOAT32) -> Step:
    return plain_step(Op.DEQUANTIZE, (x, *_scales_and_zero_points(spec)), dtype)


def _scales_and_zero_points(spec: Spec) -> list[Operand | Literal]:
    assert spec.quant is not None
    inner_axes = 0 if spec.quant.axis is None else spec.ndim - 1 - spec.quant.axis
    return [
        constant(
            (values if values.min() < values.max() else values[:1]).reshape(-1, *[1] * inner_axes)
        )
        for values in channels(spec.quant)
    ]


def exact_weights(a: Scaled, b: Scaled, b_sign: int, unit: float) -> tuple[int, ...]:
    """A factor and two integers whose products are the scales in `unit`s, for `exact_sum`."""
    ceiling = _DWARFS * max(min(a.scale, b.scale), unit)
    scales = min(a.scale, ceiling), b_sign * min(b.scale, ceiling)
    shift = _WEIGHT_BITS - math.frexp(max(map(abs, scales)))[1]
    weights = (round(math.ldexp(scale, shift)) for scale in scales)
    halves = (half for weight in weights for half in divmod(weight, 2**32))
    return (*_soft_float(math.ldexp(1 / unit, -shift)), *halves)


def _soft_float(value: float) -> tuple[int, int]:
    fraction, exponent = math.frexp(value)
    return int(fraction * 2**32), exponent - 32
