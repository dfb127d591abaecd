"""Steps on quantized values: LiteRT's formula where it has one, and real numbers elsewhere."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vkops._arguments import UNBOUNDED
from vkops._dtypes import FLOAT32, FOUR_BIT_DTYPES, INT8, INT16, INT32, Array, DType, integer_range
from vkops._kernels.elementwise.codes import Domain, Headroom, Op
from vkops._kernels.elementwise.expression import Literal, Operand, Step, Term, constant, looked_up
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.tables import every_byte, rescale
from vkops._kernels.fixed_point import (
    SMALL_RESCALE_REACH,
    quantize_scalar,
    split_multiplier,
    stored_bounds,
)
from vkops._quant import Quant, channels, per_tensor
from vkops._spec import Spec

_WEIGHT_BITS = 45  # times a 17-bit value, two of them still sum within 64 bits
_MODERATE_SCALE_BITS = 90  # past it, a remainder of quickly_quantized() could vanish or overflow
_DWARFS = 2.0**18  # one step of an operand this much coarser saturates, whatever the other is

_NUDGES = (0, -1, 1, -2, 2)
_LEAST_SHIFT = 8


@dataclass(frozen=True)
class Scaled:
    """A source of stored integers, with what they stand for."""

    source: Term
    scale: float
    zero_point: int

    @property
    def centred(self) -> Array:
        """Every value of an 8-bit source, less the zero point."""
        return every_byte(self.source.dtype).astype(np.int64) - self.zero_point

    @property
    def reach(self) -> int:
        """How far a stored value can be from the zero point."""
        return max(abs(end - self.zero_point) for end in integer_range(self.source.dtype))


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

    def step(self, op: Op, operands: Sequence[Scaled], *own: int, large: bool = True) -> Step:
        """Unless it is `large`, the step uses small_rescale() of fixed_point.glsl."""
        zero_point = per_tensor("out_quant", self.spec.quant)[1]
        zero_points = (zero_point, operands[0].zero_point, operands[-1].zero_point)
        sources = tuple(operand.source for operand in operands)
        parameters = (*self.stored_bounds, *zero_points, *own)
        return Step(op, Domain.QUANTIZED, sources, self.spec.dtype, parameters, large)

    def fitted(
        self,
        op: Op,
        sources: tuple[Term, Term],
        inputs: Sequence[Array],
        slopes: Sequence[float],
        exact: Array,
    ) -> Step | None:
        """A step of a few instructions, if one gives the `exact` steps for all these inputs."""
        zero_point, bounds = per_tensor("out_quant", self.spec.quant)[1], self.stored_bounds
        fit = linear_fit(inputs, slopes, exact + zero_point, bounds)
        return (
            Step(op, Domain.QUANTIZED, sources, self.spec.dtype, (*bounds, *fit)) if fit else None
        )

    def litert_takes(self, *operands: Scaled) -> bool:
        """LiteRT's int16 kernels need zero points of 0, without which their products overflow."""
        return self.spec.dtype != INT16 or not any(operand.zero_point for operand in operands)


def scaled(source: Term, spec: Spec) -> Scaled:
    return Scaled(source, *per_tensor("a quantized operand", spec.quant))


def add(a: Scaled, b: Scaled, result: Result, b_sign: int = 1) -> Step:
    headroom = Headroom.ADD_16 if result.spec.dtype == INT16 else Headroom.ADD_8
    twice_larger = 2 * max(a.scale, b.scale)
    final = split_multiplier(twice_larger / (2**headroom * result.scale))
    if final[1] > 0 or not result.litert_takes(a, b):
        return result.step(Op.REAL_ADD, (a, b), *exact_weights(a, b, b_sign, result.scale))
    if result.spec.dtype != INT16:
        first, second = (
            rescale(each.centred << headroom, each.scale / twice_larger) for each in (a, b)
        )
        exact = rescale(
            first[:, None] + b_sign * second, twice_larger / (2**headroom * result.scale)
        )
        inputs = np.ix_(a.centred + a.zero_point, b.centred + b.zero_point)
        slopes = a.scale / result.scale, b_sign * b.scale / result.scale
        if step := result.fitted(Op.FITTED, (a.source, b.source), inputs, slopes, exact):
            return step
    a_sign = 1
    if a.scale < b.scale:
        a, a_sign, b, b_sign = b, b_sign, a, a_sign
    smaller = split_multiplier(b.scale / twice_larger)
    weights = a_sign << headroom - 1, b_sign, *smaller, *final
    return result.step(Op.ADD, (a, b), *weights, large=result.spec.dtype == INT16)


def subtract(a: Scaled, b: Scaled, result: Result) -> Step:
    return add(a, b, result, -1)


def multiply(a: Scaled, b: Scaled, result: Result) -> Step:
    ratio = a.scale * b.scale / result.scale
    if result.litert_takes(a, b):
        large = _is_large(a.reach * b.reach, ratio)
        return result.step(Op.MULTIPLY, (a, b), *split_multiplier(ratio), large=large)
    return result.step(Op.REAL_MULTIPLY, (a, b), *_soft_float(ratio))


def divide(a: Scaled, b: Scaled, result: Result) -> Step:
    return result.step(Op.DIVIDE, (a, b), *split_multiplier(a.scale / (b.scale * result.scale)))


def squared_difference(a: Scaled, b: Scaled, result: Result) -> Step:
    twice_larger = 2 * max(a.scale, b.scale)
    final = split_multiplier(twice_larger**2 / (4**Headroom.SQUARED_DIFFERENCE * result.scale))
    if final[1] > 0 or result.spec.dtype != INT8:
        weights = exact_weights(a, b, -1, math.sqrt(result.scale))
        return result.step(Op.REAL_SQUARED_DIFFERENCE, (a, b), *weights)
    if a.scale < b.scale:
        a, b = b, a
    smaller = split_multiplier(b.scale / twice_larger)
    largest_gap = (a.reach + b.reach * b.scale / a.scale) * 2 ** (
        Headroom.SQUARED_DIFFERENCE - 1
    ) + 1
    large = _is_large(largest_gap**2, 0)
    return result.step(Op.SQUARED_DIFFERENCE, (a, b), *smaller, *final, large=large)


def prelu(x: Scaled, alpha: Scaled, result: Result) -> Step | None:
    """One step for both signs, unless LiteRT has no formula for the product."""
    if not result.litert_takes(x, alpha):
        return None
    kept, sloped = x.scale / result.scale, x.scale * alpha.scale / result.scale
    large = _is_large(x.reach, kept) or _is_large(x.reach * alpha.reach, sloped)
    multipliers = *split_multiplier(kept), *split_multiplier(sloped)
    return result.step(Op.PRELU, (x, alpha), *multipliers, large=large)


def _is_large(reach: float, ratio: float) -> bool:
    return bool(reach * 2 ** max(split_multiplier(ratio)[1], 0) >= SMALL_RESCALE_REACH)


def maximum(a: Scaled, b: Scaled, result: Result) -> Step:
    return _on_stored_values(Op.MAXIMUM, a, b, result)


def minimum(a: Scaled, b: Scaled, result: Result) -> Step:
    return _on_stored_values(Op.MINIMUM, a, b, result)


def _on_stored_values(op: Op, a: Scaled, b: Scaled, result: Result) -> Step:
    sources = (requantized(a, result.spec), requantized(b, result.spec))
    bounds = UNBOUNDED if result.bounds == UNBOUNDED else result.stored_bounds
    return plain_step(op, sources, result.spec.dtype, bounds)


def requantize(x: Scaled, result: Result) -> Step:
    ratio = x.scale / result.scale
    if x.source.dtype.itemsize == 1:
        # Rounding twice moves negative results down a little, and the others up.
        shift = -split_multiplier(ratio)[1]
        inputs, slopes = (
            (x.centred + x.zero_point, x.centred >> 63),
            (ratio, 2.0**-shift if shift > 0 else 0),
        )
        sources = x.source, Literal(x.zero_point, INT32)
        if step := result.fitted(
            Op.FITTED_BY_SIGN, sources, inputs, slopes, rescale(x.centred, ratio)
        ):
            return step
    return result.step(Op.CONVERT, (x,), *split_multiplier(ratio), large=_is_large(x.reach, ratio))


def requantized(x: Scaled, output: Spec) -> Term:
    """`x` in the output's quantization: itself, if it has that already."""
    same = Quant(x.scale, x.zero_point) == output.quant and x.source.dtype == output.dtype
    return x.source if same else requantize(x, Result(output))


def quantize(x: Term, output: Spec, *, ties_to_even: bool = False) -> Step:
    assert output.quant is not None
    if x.dtype.itemsize == 1 and output.quant.axis is None and not ties_to_even:
        values = every_byte(x.dtype).tolist()
        entries = [quantize_scalar(value, output.quant, output.dtype) for value in values]
        return looked_up(x, np.array(entries, output.dtype))
    sources, extreme = (x, *_scales_and_zero_points(output)), has_extreme_scales(output.quant)
    return quantize_by(sources, output.dtype, extreme=extreme, ties_to_even=ties_to_even)


def quantize_by(
    sources: tuple[Term, ...], dtype: DType, *, extreme: bool, ties_to_even: bool
) -> Step:
    """The sources are values, scales and zero points. A 4-bit result is left in bytes."""
    op, stored = Op.ROUND if ties_to_even else Op.QUANTIZE, FOUR_BIT_DTYPES.get(dtype, dtype)
    return Step(op, Domain.QUANTIZED, sources, stored, integer_range(dtype), extreme)


def has_extreme_scales(quant: Quant) -> bool:
    return bool((np.abs(np.log2(channels(quant)[0])) > _MODERATE_SCALE_BITS).any())


def dequantize(x: Term, spec: Spec, dtype: DType = FLOAT32) -> Step:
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


def linear_fit(
    inputs: Sequence[Array], slopes: Sequence[float], exact: Array, bounds: tuple[int, int]
) -> tuple[int, ...] | None:
    """(shift, offset, *weights), if `clip((offset + weights . inputs) >> shift)` can be `exact`.

    `inputs` broadcast to `exact`, which is not yet clipped, and `slopes` are its real derivatives.
    """
    shift = 31 - (int(np.abs(exact).max()) + 2).bit_length()
    if shift < _LEAST_SHIFT:
        return None
    clipped = exact.clip(*bounds)
    # At a bound, any sum beyond it will do that fits 32 bits.
    least = np.where(clipped > bounds[0], clipped << shift, -(2**31))
    most = np.where(clipped < bounds[1], (clipped + 1 << shift) - 1, 2**31 - 1)
    nearest = [round(math.ldexp(slope, shift)) for slope in slopes]
    for nudges in itertools.product(_NUDGES, repeat=len(inputs)):
        weights = [weight + nudge for weight, nudge in zip(nearest, nudges, strict=True)]
        sums = sum(values * weight for values, weight in zip(inputs, weights, strict=True))
        if (offset := int((least - sums).max())) <= (most - sums).min():
            return shift, offset, *weights
    return None
