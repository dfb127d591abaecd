"""Runs benchmark cases on a device, and checks the results that it timed."""

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from vkops._bench import cases_by_family, overheads
from vkops._bench.case import BenchCase, Timing, Workload, measure
from vkops._dtypes import is_float
from vkops._errors import ArgumentError, DeviceLostError, VkopsError
from vkops._runtime.device import Device
from vkops.testing import Quantized, assert_matches
from vkops.testing._values import Value, on_device, on_host

COPY = "device copy"
_ALONE = nullcontext()


@dataclass(frozen=True)
class Measurement:
    """One row of the report. Without a timing, `error` says why."""

    family: str
    name: str
    timing: Timing | None = None
    rate: float | None = None
    unit: str | None = None
    share: float | None = None  # of the device copy's GB/s
    target: float | None = None  # the share that a GPU should reach
    error: str | None = None
    dispatches: int | None = None  # of one call
    allocated: int | None = None  # the bytes that the first call takes from the driver


@dataclass(frozen=True)
class Prepared:
    """A case's data at one size, with the result that it must give."""

    workload: Workload
    operands: Sequence[Value]
    expected: Any
    tolerance: Mapping[str, Any]

    @classmethod
    def of(cls, case: BenchCase, nbytes: int) -> "Prepared":
        workload = case.build(nbytes)
        operands = workload.drawn()
        expected = workload.reference(*operands)
        return cls(workload, operands, expected, workload.tolerance(*operands))

    def call_on(self, device: Device) -> Callable[[], Any]:
        """What is timed."""
        function = self.workload.function
        if self.workload.transfers:
            return lambda: function(*self.operands).numpy()
        return functools.partial(function, *on_device(tuple(self.operands), device))

    def rate(self, timing: Timing) -> tuple[float | None, str | None]:
        """Bytes count each operand once and each result once."""
        operands = self.workload.operands
        if self.workload.moved == 0:
            return None, None
        if self.workload.operations is None:
            result = self.expected.stored if isinstance(self.expected, Quantized) else self.expected
            moved = self.workload.moved or sum(each.nbytes for each in (*operands, result))
            return moved / timing.seconds / 1e9, "GB/s"
        unit = "TFLOP/s" if is_float(operands[0].dtype) else "TOP/s"
        return self.workload.operations / timing.seconds / 1e12, unit


@dataclass(frozen=True)
class Runner:
    device: Device
    nbytes: int  # of a case's largest operand
    budget: float  # seconds of timing for each case

    @functools.cached_property
    def copy(self) -> Measurement:
        """The limit that memory-bound cases are measured against."""
        timing = overheads.device_copy(self.device, self.nbytes, self.budget)
        return Measurement("host", COPY, timing, 2 * self.nbytes / timing.seconds / 1e9, "GB/s", 1)

    def case(
        self,
        family: str,
        case: BenchCase,
        prepared: Prepared | None = None,
        turn: AbstractContextManager[Any] = _ALONE,
    ) -> Measurement:
        """Time a case and check it. Processes that share the device hold `turn` to use it."""

        def timed() -> Measurement:
            data = prepared or Prepared.of(case, self.nbytes)
            with turn, self.device:
                call = data.call_on(self.device)
                dispatches, allocated = self._costs(call)
                timing, result = measure(call, self.budget, self.device.synchronize)
                result = on_host(result)
            assert_matches(result, data.expected, **data.tolerance)
            rate, unit = data.rate(timing)
            share = rate / self.copy.rate if rate and unit == "GB/s" and self.copy.rate else None
            return Measurement(
                family,
                case.name,
                timing,
                rate,
                unit,
                share,
                case.target,
                None,
                dispatches,
                allocated,
            )

        return self.reporting_errors(family, case.name, timed)

    def _costs(self, call: Callable[[], Any]) -> tuple[int, int]:
        """Its dispatches, once it has made what it keeps, and the memory that it has asked for."""
        stream, before = self.device._backend.stream, self.device.memory_stats().reserved
        call()
        allocated, first = self.device.memory_stats().reserved - before, stream.dispatches
        call()
        return stream.dispatches - first, max(allocated, 0)

    def overhead(self, name: str) -> Measurement:
        def timed() -> Measurement:
            with self.device:
                if name in overheads.LATENCIES:
                    return Measurement("host", name, overheads.LATENCIES[name](self.budget))
                timing = overheads.TRANSFERS[name](self.nbytes, self.budget)
            return Measurement("host", name, timing, self.nbytes / timing.seconds / 1e9, "GB/s")

        return self.reporting_errors("host", name, timed)

    def reporting_errors(
        self, family: str, name: str, timed: Callable[[], Measurement]
    ) -> Measurement:
        try:
            return timed()
        except DeviceLostError:
            raise
        except AssertionError as mismatch:
            return Measurement(family, name, error=f"wrong result: {mismatch}")
        except VkopsError as error:
            return Measurement(family, name, error=str(error))
        finally:
            self.device.empty_cache()


def default_size(device: Device) -> int:
    """Large enough to leave a GPU's caches behind, and small enough for a CPU to finish."""
    return 2**22 if device.kind == "cpu" else min(2**28, device.limits.max_buffer_range // 2)


def select(
    filters: Sequence[str], others: Sequence[str] = ()
) -> tuple[list[tuple[str, BenchCase]], list[str]]:
    """The cases, with their families, and the overheads that have all the words of any filter.

    A filter must match one of them, or one of the `others` that the caller times itself.
    """
    cases = [(family, case) for family, listed in cases_by_family().items() for case in listed]
    names = [*overheads.TRANSFERS, *overheads.LATENCIES]
    titles = [f"{family} {case.name}" for family, case in cases] + [f"host {n}" for n in names]
    for text in filters:
        if not any(matches(title, [text]) for title in [*titles, *others, COPY]):
            raise ArgumentError(f"no case matches {text!r}; `vkops bench --list` names them")
    return (
        [(family, case) for family, case in cases if matches(f"{family} {case.name}", filters)],
        [name for name in names if matches(f"host {name}", filters)],
    )


def matches(title: str, filters: Sequence[str]) -> bool:
    wanted = [text.casefold().split() for text in filters or [""]]
    return any(all(word in title.casefold() for word in words) for words in wanted)
