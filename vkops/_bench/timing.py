"""Times a call: warmed up, in batches, as a median with its spread."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Literal, TypeAlias, TypeVar

Result = TypeVar("Result")
Verdict: TypeAlias = Literal["ahead", "level", "behind"]

_SAMPLES = 9
_FEWEST_SAMPLES = 3  # of a call so slow that more would overrun the budget
_LEAST_MARGIN = 0.1  # runs differ by about this much even when each is steady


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
