"""One call of an op, as data that `vkops check` and the tests both run."""

import copy
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import vkops
from vkops._capabilities import Capabilities
from vkops._dtypes import FOUR_BIT_DTYPES, Array, integer_range, is_float, is_long
from vkops._variants import Variant
from vkops.testing import reference
from vkops.testing._compare import assert_matches
from vkops.testing._values import Quantized, long_integers, on_device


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

    @property
    def is_long(self) -> bool:
        long_bias = getattr(self.kwargs.get("bias"), "itemsize", 0) == 8
        return long_bias or self.kind in ("int64", "uint64")

    def expected(self) -> Any:
        with long_integers(self.is_long):
            return operator.attrgetter(self.op)(reference)(*self.args, **self.kwargs)

    def check(self, device: vkops.Device) -> None:
        """Assert that the op's result on `device` matches the reference's."""
        with self.planning(device) as device, long_integers(self.is_long):
            keywords = {name: on_device(value, device) for name, value in self.kwargs.items()}
            actual = self.function(*on_device(self.args, device), **keywords)
        assert_matches(actual, self.expected(), **self.tolerance)


def random_array(rng: np.random.Generator, shape: Any, dtype: DTypeLike) -> Array:
    """Integers over the dtype's whole range, or floats of a few units."""
    dtype = np.dtype(dtype)
    if is_float(dtype):
        return np.asarray(rng.standard_normal(shape, np.float32) * 3, dtype)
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
        x = copy.copy(x)
        change(x, *arguments)
        return x

    return changed


def _first_draw(seed: int, method: str, *args: Any, **kwargs: Any) -> Any:
    return getattr(vkops.random.default_rng(seed), method)(*args, **kwargs)


_ASSIGNING = "add_at", "multiply.at", "maximum.at", "minimum.at", "fill_diagonal", "put_along_axis"

# Indexing, assignment and random draws as functions, which their references are.
STATEMENTS: dict[str, Callable[..., vkops.Tensor]] = {
    "getitem": operator.getitem,
    "setitem": _on_copy(operator.setitem),
    **{name: _on_copy(operator.attrgetter(name)(vkops)) for name in _ASSIGNING},
    "default_rng": _first_draw,
}
