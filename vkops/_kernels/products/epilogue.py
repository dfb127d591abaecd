"""What happens to the finished sums: the host's half of epilogue.glsl and requantize.glsl."""

import functools
from dataclasses import dataclass

import numpy as np

from vkops._arguments import UNBOUNDED
from vkops._dtypes import INT32, Array, integer_range, is_float
from vkops._kernels.common import type_code
from vkops._kernels.dispatch import Value, round_up
from vkops._kernels.fixed_point import (
    SHORT_MULTIPLIER_REACH,
    SMALL_RESCALE_REACH,
    short_multiplier,
    split_multiplier,
    stored_bounds,
)
from vkops._kernels.products.codes import Rounding
from vkops._kernels.products.geometry import Geometry
from vkops._quant import channels, per_tensor
from vkops._spec import Spec

_SATURATING_RATIO = 2.0**20  # any sum but 0 saturates from here on; it keeps infinity out


@dataclass(frozen=True)
class Epilogue:
    x: Spec
    w: Spec
    bias: Spec | None
    output: Spec
    bounds: tuple[float, float]  # the activation's, in real values
    rounding: Rounding
    long_sums: bool = False  # whether they have 64 bits
    even_bounds: bool = False  # whether the bounds are rounded as ONNX quantizes

    @property
    def per_channel(self) -> bool:
        scaled = self.rounding is not Rounding.NONE
        return scaled and self.w.quant is not None and self.w.quant.axis is not None

    def constants(self, geometry: Geometry) -> dict[str, int]:
        quads = geometry.columns % 4 == 0
        constants: dict[str, int] = {
            "OUT_TYPE": type_code(self.output.dtype),
            "OUT_QUADS": quads and not geometry.channels_first,
            "ROUNDING": self._quickest_rounding(),
            "CLAMPED": is_float(self.output.dtype) and self.bounds != UNBOUNDED,
            "PER_CHANNEL": self.per_channel,
        }
        if self.long_sums:
            constants["LONG_SUMS"] = True
        if self.bias is not None:
            constants |= {
                "BIASED": True,
                "BIAS_TYPE": type_code(self.bias.dtype),
                "BIAS_QUADS": quads and geometry.bias_by_column and self.bias.dtype.itemsize == 4,
            }
        return constants

    def push(self) -> dict[str, Value]:
        x, w, output = map(zero_point, (self.x, self.w, self.output))
        low, high = self._clamp()
        push: dict[str, Value] = {
            "zero_points": x % 256 | w % 256 << 8 | output << 16,
            "low": low,
            "high": high,
        }
        if self.rounding is not Rounding.NONE and not self.per_channel:
            push["multiplier"] = self._multipliers[0].tolist()
        return push

    def multiplier_table(self, geometry: Geometry) -> Array:
        """For each quad of each group's columns, the first words and then the second words."""
        table = np.zeros((geometry.groups, round_up(geometry.columns, 4), 2), np.uint32)
        table[:, : geometry.columns] = self._multipliers.reshape(geometry.groups, -1, 2)
        return np.ascontiguousarray(table.reshape(-1, 4, 2).swapaxes(1, 2))

    def _quickest_rounding(self) -> Rounding:
        if self._method is not Rounding.FIXED_POINT:
            return self._method
        exponents = self._multipliers[:, 1].view(np.int32)
        # The least that a sum gives once it is clamped, which must be beyond every stored value.
        least = (SMALL_RESCALE_REACH - 1) / 2 * 2.0 ** int(exponents.min(initial=0))
        small = exponents.max(initial=0) <= 0 and least > 256**self.output.dtype.itemsize - 1
        return Rounding.SMALL_FIXED_POINT if small else Rounding.FIXED_POINT

    @property
    def _ratios(self) -> Array:
        x, w, output = (_scales(spec) for spec in (self.x, self.w, self.output))
        return np.asarray(x.astype(np.float64) * w / output)

    @property
    def _method(self) -> Rounding:
        if not self.long_sums or self.rounding is not Rounding.FIXED_POINT:
            return self.rounding
        return (
            Rounding.SHORT_MULTIPLIER
            if self._ratios.max() < SHORT_MULTIPLIER_REACH
            else Rounding.FLOAT64
        )

    @functools.cached_property
    def _multipliers(self) -> Array:
        """Two words for each scale of w."""
        if self.rounding is Rounding.FLOAT32:
            x, w, output = (_scales(spec) for spec in (self.x, self.w, self.output))
            with np.errstate(over="ignore", under="ignore"):
                ratios = np.minimum(x * w / output, np.float32(_SATURATING_RATIO))
            return np.repeat(ratios.view(np.uint32)[:, None], 2, axis=1)
        ratios, method = self._ratios, self._method
        if method is Rounding.FLOAT64:
            return np.stack(np.divmod(ratios.view(np.uint64), 2**32), axis=1).astype(np.uint32)
        split = short_multiplier if method is Rounding.SHORT_MULTIPLIER else split_multiplier
        return np.array(list(map(split, ratios.tolist()))).astype(np.uint32)

    def _clamp(self) -> tuple[float, float]:
        output = self.output
        if is_float(output.dtype):
            with np.errstate(over="ignore", under="ignore"):
                low, high = np.array(self.bounds, np.float32).tolist()
            return low, high
        if self.rounding is Rounding.NONE:
            return stored_bounds(self.bounds, None, INT32)
        if self.rounding is not Rounding.FLOAT32:
            return stored_bounds(self.bounds, output.quant, output.dtype)
        scale, zero = per_tensor("out_quant", output.quant)
        with np.errstate(over="ignore", under="ignore"):
            stored = np.array(self.bounds, np.float32) / np.float32(scale)
            stored = (np.rint(stored) if self.even_bounds else stored) + np.float32(zero)
        low, high = np.rint(stored.clip(*integer_range(output.dtype))).astype(int).tolist()
        return low, high


def zero_point(spec: Spec) -> int:
    """The zero point that all of a tensor's channels share; 0 if it is plain."""
    return 0 if spec.quant is None else int(channels(spec.quant)[1].flat[0])


def _scales(spec: Spec) -> Array:
    assert spec.quant is not None
    return channels(spec.quant)[0]
