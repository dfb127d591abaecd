"""One call of an op, as data that `vkops check` and the tests both run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import vkops
from vkops._dtypes import Array, integer_range
from vkops.testing import reference
from vkops.testing._compare import assert_matches
from vkops.testing._values import Quantized, on_device


@dataclass(frozen=True)
class Case:
    """`op` names both the vkops op and its reference. Arrays in the arguments are uploaded."""

    op: str
    kind: str  # the column of the op table: a dtype's name, or "quantized int8" and the like
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    tolerance: Mapping[str, Any] = field(default_factory=dict)  # keywords of assert_matches

    def check(self, device: vkops.Device) -> None:
        """Assert that the op's result on `device` matches the reference's."""
        keywords = {name: on_device(value, device) for name, value in self.kwargs.items()}
        with device:
            actual = getattr(vkops, self.op)(*on_device(self.args, device), **keywords)
        expected = getattr(reference, self.op)(*self.args, **self.kwargs)
        assert_matches(actual, expected, **self.tolerance)


def random_array(rng: np.random.Generator, shape: Any, dtype: DTypeLike) -> Array:
    """Integers over the dtype's whole range, or floats of a few units."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(rng.standard_normal(shape, np.float32) * 3, dtype)
    return np.asarray(rng.integers(*integer_range(dtype), shape, dtype, endpoint=True))


def random_quant(rng: np.random.Generator, dtype: DTypeLike) -> vkops.Quant:
    """A quantization that spans a few units. int16's zero point is 0, as LiteRT requires."""
    dtype = np.dtype(dtype)
    lowest, highest = integer_range(dtype)
    zero_point = int(rng.integers(lowest + 64, highest - 64)) if dtype.itemsize == 1 else 0
    return vkops.Quant(rng.uniform(4, 24) / (highest - lowest), zero_point)


def random_quantized(rng: np.random.Generator, shape: Any, dtype: DTypeLike) -> Quantized:
    return Quantized(random_array(rng, shape, dtype), random_quant(rng, dtype))
