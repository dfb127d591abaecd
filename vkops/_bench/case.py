"""What a benchmark case is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vkops._dtypes import is_long
from vkops._spec import Spec
from vkops.testing._case import random_array
from vkops.testing._values import Quantized, Value

# The keywords of assert_matches, for the given operands on the host.
Tolerance: TypeAlias = Callable[..., Mapping[str, Any]]

_PERIOD = 2**20 + 7  # a prime, so that no stride lands on equal values


def within(**keywords: Any) -> Tolerance:
    """A tolerance that does not depend on the operands."""
    return lambda *operands: keywords


EXACT = within(bitwise=True)


@dataclass(frozen=True)
class Workload:
    """A call to time: `function(*tensors)`. It holds no data, so planning it costs nothing.

    `reference` takes the same values on the host, and gives the expected result.
    """

    function: Callable[..., Any]
    reference: Callable[..., Any]
    operands: Sequence[Spec]
    tolerance: Tolerance = EXACT
    operations: int | None = None  # a multiply and an add count as two; None if memory-bound
    transfers: bool = False  # whether upload and readback are part of what is timed
    values: Callable[[], list[Value]] | None = None  # the operands, where not any will do
    moved: int | None = None  # bytes, where that is not each operand and the result once

    @property
    def has_longs(self) -> bool:
        return any(is_long(each.dtype) for each in self.operands)


@dataclass(frozen=True)
class BenchCase:
    """`build(nbytes)` makes a workload whose largest operand has about `nbytes`."""

    name: str
    build: Callable[[int], Workload]
    target: float | None = None  # on a GPU, as a share of a device copy's GB/s
    streams: bool = True  # whether memory should bound it, if it counts no operations


def random_values(specs: Sequence[Spec]) -> list[Value]:
    """Seeded values for each spec. Those of a large one repeat, as drawing them all is slow."""
    rng = np.random.default_rng(0)
    values: list[Value] = []
    for spec in specs:
        array = np.resize(random_array(rng, min(spec.size, _PERIOD), spec.dtype), spec.shape)
        values.append(array if spec.quant is None else Quantized(array, spec.quant))
    return values
