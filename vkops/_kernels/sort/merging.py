"""Sorts spans in shared memory and merges them, in at most four dispatches.

A run never keeps more entries than are wanted in the end.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    ceil_div,
    divisor,
    power_of_two,
    type_code,
    workgroup_size,
    workgroups_for,
)
from vkops._kernels.sort.sorting import Sorting
from vkops._plan import Buffer, Dispatch, Input, Scratch, Value

_HELD = 8  # entries that an invocation of the network holds
_WORKGROUPS = (128, 256, 512)
_MOST_MERGES = 3
_USUAL_GROUP = 16  # runs that one merge takes, unless that needs too many merges
_MOST_ACROSS = 32
_WORK_PER_COMPARISON, _WORK_PER_PROBE = 16, 128


class _Level(NamedTuple):
    """The runs of one line, after some number of merges."""

    span: int  # elements that a run stands for
    runs: int
    kept: int  # entries in each, but perhaps the last
    entries: int

    @classmethod
    def of(cls, span: int, length: int, wanted: int) -> "_Level":
        kept = min(span, wanted)
        whole, rest = divmod(length, span)
        return cls(span, ceil_div(length, span), kept, whole * kept + min(rest, kept))


class MergeSort(Sorting):
    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return self._sorting(Input(0), self.lines.length, device)

    def _sorting(self, source: Buffer, length: int, device: Capabilities) -> list[Dispatch]:
        """`source` is the operand, or else it has `length` selected entries for each line."""
        span = power_of_two(length, self.longest_span(device))
        levels = [_Level.of(span, length, self.count)]
        merges = sum(levels[0].runs > _USUAL_GROUP**done for done in range(_MOST_MERGES))
        for left in range(merges, 0, -1):
            group = next(each for each in itertools.count(1) if each**left >= levels[-1].runs)
            levels.append(_Level.of(group * levels[-1].span, length, self.count))
        elements, places = self.results()
        stores: list[Buffer] = [*(self._store(each.entries) for each in levels[:-1]), elements]
        return [
            self._network(levels[0], length, [Input(0), stores[0], places, source]),
            *(
                self._merge(
                    levels[n], levels[n + 1], [Input(0), stores[n + 1], places, stores[n]], device
                )
                for n in range(merges)
            ),
        ]

    def longest_span(self, device: Capabilities) -> int:
        """What one workgroup can sort."""
        limits = device.limits
        most = min(limits.max_invocations, limits.max_shared_bytes // self._entry_bytes // _HELD)
        return _HELD * max(size for size in _WORKGROUPS if size <= most)

    @property
    def _entry_bytes(self) -> int:
        return 4 + max(self.x.dtype.itemsize, 4)

    @property
    def _line_count(self) -> int:
        return self.lines.outer * self.lines.inner

    def _store(self, entries: int) -> Scratch:
        return Scratch(self._entry_bytes * self._line_count * entries)

    def _constants(self, workgroup: int, read: int, *, is_last: bool) -> dict[str, int]:
        constants = {"WORKGROUP": workgroup, "TYPE": type_code(self.x.dtype), "LAST": is_last}
        return constants | ({"SELECTED": True} if read < self.lines.length else {})

    def _lines(self, read: int, kept: int, entries: int) -> Value:
        """The shaders' `Lines`."""
        shape = divisor(self.lines.inner), self._line_count, self.lines.length
        return *shape, read, kept, entries, *self.wanted.values()

    def _network(self, level: _Level, read: int, buffers: list[Buffer]) -> Dispatch:
        workgroup = max(level.span // _HELD, _WORKGROUPS[0])
        in_tile = _HELD * workgroup // level.span
        span_bits = level.span.bit_length() - 1
        run_bits = min((max(level.kept, _HELD) - 1).bit_length(), span_bits)
        push = {
            "lines": self._lines(read, level.kept, level.entries),
            "order": self.order.value,
            "spans": divisor(level.runs),
            "span_bits": span_bits,
            "run_bits": run_bits,
            "across_bits": min(self.lines.inner, in_tile, _MOST_ACROSS).bit_length() - 1,
        }
        workgroups = ceil_div(self._line_count * level.runs, in_tile)
        comparisons = workgroups * workgroup * _HELD * (run_bits + 2) ** 2 // 4
        constants = self._constants(workgroup, read, is_last=level.runs == 1)
        work = _WORK_PER_COMPARISON * comparisons
        moved = 2 * self._store(read).nbytes
        return Dispatch("sort/network", buffers, workgroups, constants, push, work, moved=moved)

    def _merge(
        self, level: _Level, merged: _Level, buffers: list[Buffer], device: Capabilities
    ) -> Dispatch:
        entries, group = self._line_count * level.entries, merged.span // level.span
        push = {
            "lines": self._lines(level.entries, merged.kept, merged.entries),
            "line_entries": divisor(level.entries),
            "run_entries": divisor(level.kept),
            "group": divisor(group),
        }
        constants = self._constants(
            workgroup_size(device), self.lines.length, is_last=merged.runs == 1
        )
        work = _WORK_PER_PROBE * entries * (group - 1) * level.kept.bit_length()
        return Dispatch(
            "sort/merge", buffers, workgroups_for(entries, device), constants, push, work
        )
