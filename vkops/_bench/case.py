"""What a benchmark case is, and how a call is timed: warmed up, in batches, as a median."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from vkops._spec import Spec
from vkops.testing._case import random_array
from vkops.testing._values import Quantized, Value

# The keywords of assert_matches, for the given operands on the host.
Tolerance: TypeAlias = Callable[..., Mapping[str, Any]]

_PERIOD = 2**20 + 7  # a prime, so that no stride lands on equal values

Result = TypeVar("Result")
Verdict: TypeAlias = Literal["ahead", "level", "behind"]

_SAMPLES = 9
_FEWEST_SAMPLES = 3  # of a call so slow that more would overrun the budget
_LEAST_MARGIN = 0.1  # runs differ by about this much even when each is steady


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

    def drawn(self) -> list[Value]:
        return self.values() if self.values else random_values(self.operands)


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


@dataclass(frozen=True)
class Timing:
    seconds: float  # of one call: the median of the samples
    spread: float  # the range of the middle half of the samples, as a share of the median
    samples: int

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Timing":
        if len(samples) == 1:
            return cls(samples[0], 0.0, 1)
        low, median, high = statistics.quantiles(samples, method="inclusive")
        return cls(median, (high - low) / median, len(samples))

    def beside(self, other: "Timing") -> Verdict:
        """One rule for wins and losses: a gap within a tenth, or both spreads, is level."""
        margin = 1 + max(_LEAST_MARGIN, self.spread + other.spread)
        if other.seconds > margin * self.seconds:
            return "ahead"
        return "behind" if self.seconds > margin * other.seconds else "level"


def measure(
    call: Callable[[], Result], budget: float, finish: Callable[[], object] = lambda: None
) -> tuple[Timing, Result]:
    """Time `call` for about `budget` seconds, and return its last result too, to be checked.

    A sample is a batch of calls and then `finish()`, which waits for a device to do them.
    """
    result = call()  # compiles the kernels
    finish()

    def batch(calls: int) -> float:
        nonlocal result
        start = perf_counter()
        for _ in range(calls):
            result = call()
        finish()
        return (perf_counter() - start) / calls

    calls, each = 1, batch(1)  # grows the memory pool
    # Waiting dominates a small batch, so sizing one takes a few rounds; they also warm the clocks.
    while calls * each < budget / _SAMPLES / 2:
        calls = math.ceil(budget / _SAMPLES / each)
        each = batch(calls)
    count = min(max(round(budget / (calls * each)), _FEWEST_SAMPLES), _SAMPLES)
    return Timing.of([batch(calls) for _ in range(count)]), result
