"""Plans shaders/sort/: merge sort, radix sort, selection of a top k, and binary search.

Merge sort orders spans in shared memory, and merges them in at most four dispatches. Radix sort
takes long rows a byte at a time. Selection cuts a long line down to a few entries, and sorts those.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from vkops._capabilities import Capabilities
from vkops._dtypes import INT32, INT64, UINT32, DType
from vkops._kernels.common import (
    ceil_div,
    divisor,
    has_subgroups,
    power_of_two,
    team_size,
    type_code,
    with_subgroups,
    workgroup_size,
    workgroups_for,
)
from vkops._kernels.dispatch import (
    OUTPUT,
    VECTOR_BYTES,
    Buffer,
    Dispatch,
    Input,
    Output,
    Scratch,
    Span,
    Value,
    round_up,
)
from vkops._kernels.reduce.codes import Fold
from vkops._kernels.reduce.reduction import quad_workgroups
from vkops._kernels.reduce.teams import WORD_BYTES, Folding
from vkops._kernels.scan import Lines, Scan
from vkops._kernels.task import Task
from vkops._spec import Spec

_HELD = 8  # entries that an invocation of the network holds
_WORKGROUPS = (128, 256, 512)
_MOST_MERGES = 3
_USUAL_GROUP = 16  # runs that one merge takes, unless that needs too many merges
_MOST_ACROSS = 32
_WORK_PER_COMPARISON, _WORK_PER_PROBE = 16, 128

_DIGITS = 256
_MOST_WARPS = 8  # each has a count for every digit
_ROOMY = 2**15  # bytes of shared memory for 4,096 words beside those counts
_PORTABLE_TILE = 128, 8

_ITEMS = 16  # as in the shader
_LEAST_WORKGROUP = 32
_LEAST_GAIN = 4  # so many entries of a span for each that is kept

_WORK_PER_SEARCH_PROBE = 128


class Order(Enum):
    """The shaders' `Order`."""

    ASCENDING = (0, -1)
    DESCENDING = (-1, -1)
    LARGEST_FIRST = (-1, 0)  # as NaN counts as the largest


@dataclass(frozen=True, eq=False)
class Sorting(Task):
    """The first elements of each line in a stable order, the places they came from, or both."""

    x: Spec
    axis: int
    count: int
    order: Order
    wants_elements: bool
    place_dtype: DType | None  # if the places are wanted

    @property
    def wants_places(self) -> bool:
        return self.place_dtype is not None

    @property
    def outputs(self) -> tuple[Spec, ...]:
        shape = (*self.x.shape[: self.axis], self.count, *self.x.shape[self.axis + 1 :])
        places = () if self.place_dtype is None else (Spec(shape, self.place_dtype),)
        return (Spec(shape, self.x.dtype, self.x.quant),) * self.wants_elements + places

    @property
    def output(self) -> Spec:
        return self.outputs[0]

    @property
    def more_outputs(self) -> tuple[Spec, ...]:  # type: ignore[override]
        return self.outputs[1:]

    @property
    def lines(self) -> Lines:
        return Lines.along(self.x.shape, self.axis)

    @property
    def wanted(self) -> dict[str, Value]:
        return {"wants_elements": self.wants_elements, "wants_places": self.wants_places}

    def results(self) -> tuple[Buffer, Buffer]:
        """Where the elements and the places go. What is not wanted is bound but not written."""
        elements = Output(0) if self.wants_elements else Scratch(VECTOR_BYTES)
        places = Output(len(self.outputs) - 1) if self.wants_places else Scratch(VECTOR_BYTES)
        return elements, places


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
        constants["WIDE_PLACES"] = is_last and self.place_dtype is INT64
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


class RadixSort(Sorting):
    """For whole lines whose elements are neighbours."""

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return list(self._passes(device))

    def _passes(self, device: Capabilities) -> Iterator[Dispatch]:
        (rows, length, _), dtype = self.lines, self.x.dtype
        by_subgroups = has_subgroups(device) and device.limits.max_shared_bytes >= _ROOMY
        workgroup, items = self._tile(device) if by_subgroups else _PORTABLE_TILE
        tiles = ceil_div(length, workgroup * items)
        counted = Spec((rows, tiles + 1, _DIGITS), INT32)
        counts, sums = Scratch(counted.nbytes), Scratch(counted.nbytes)
        scan = Scan(counted, 1, tiles, INT32, Folding(Fold.INTEGER_SUM), delayed=True)
        scanning = scan.between(counts, sums, device)

        # The places follow the elements in one buffer, so that a pass needs only four bindings.
        carried = dtype if dtype.itemsize >= WORD_BYTES else UINT32
        places_at = round_up(self.x.size * carried.itemsize, device.limits.offset_alignment)
        place_bytes = WORD_BYTES * (self.x.size if self.wants_places else 1)
        spares = [Scratch(places_at + place_bytes) for _ in range(2)]

        source: Buffer = Input(0)
        for byte in range(dtype.itemsize):
            first, last, spare = byte == 0, byte == dtype.itemsize - 1, spares[byte % 2]
            constants = {
                "WORKGROUP": workgroup,
                "ITEMS": items,
                "TYPE": type_code(dtype),
                "SOURCE_TYPE": type_code(dtype if first else carried),
            }
            push: dict[str, Value] = {
                "order": self.order.value,
                "tiles": divisor(tiles),
                "row_length": length,
                "shift": 8 * byte,
                "source_places": 0 if first else places_at // WORD_BYTES,
                "wants_elements": self.wants_elements or not last,
                "wants_places": self.wants_places,
            }
            yield Dispatch("sort/count_digits", [source, counts], rows * tiles, constants, push)
            yield from scanning
            parts = Span(spare, 0, places_at), Span(spare, places_at, place_bytes)
            move = Dispatch(
                "sort/move_digits",
                [source, sums, *(self.results() if last else parts)],
                rows * tiles,
                constants
                | {
                    "RESULT_TYPE": type_code(dtype if last else carried),
                    "WIDE_PLACES": last and self.place_dtype is INT64,
                },
                push,
            )
            yield with_subgroups(move, device) if by_subgroups else move
            source = spare

    def _tile(self, device: Capabilities) -> tuple[int, int]:
        """The invocations of a workgroup of subgroups, and the elements that each holds."""
        limits = device.limits
        workgroup = min(_DIGITS, _MOST_WARPS * limits.subgroup_size, limits.max_invocations)
        return 1 << workgroup.bit_length() - 1, 8 if self.x.dtype.itemsize > WORD_BYTES else 16


class Selection(MergeSort):
    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        source: Buffer = Input(0)
        length, most = self.lines.length, workgroup_size(device)
        selecting: list[Dispatch] = []
        # Candidates get another dispatch only if sorting them would cost more.
        while length >= _ITEMS * _LEAST_WORKGROUP * (2 if selecting else 1):
            workgroup = min(team_size(length, _ITEMS), most)
            spans = ceil_div(length, _ITEMS * workgroup)
            least, longer = divmod(length, spans)
            if least < _LEAST_GAIN * self.count:
                break
            entries = spans * self.count
            store = self._store(entries)
            push = {
                "lines": self._lines(length, self.count, entries),
                "order": self.order.value,
                "line_count": divisor(self._line_count),
                "spans": spans,
                "least": least,
                "longer": longer,
            }
            selecting.append(
                Dispatch(
                    "sort/select",
                    (Input(0), store, store, source),
                    self._line_count * spans,
                    self._constants(workgroup, length, is_last=False),
                    push,
                    moved=self._store(length).nbytes,
                )
            )
            source, length = store, entries
        return [*selecting, *self._sorting(source, length, device)]


@dataclass(frozen=True)
class Search(Task):
    """How many of the `sorted` elements come before each element of the second input."""

    output: Spec
    sorted: Spec
    right: bool  # whether equal ones do

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        count, sought = self.sorted.size, self.output.size
        return [
            Dispatch(
                "sort/search",
                (Input(0), Input(1), OUTPUT),
                quad_workgroups(sought, device),
                {"WORKGROUP": workgroup_size(device), "TYPE": type_code(self.sorted.dtype)},
                {"sorted_count": count, "sought_count": sought, "right": self.right},
                _WORK_PER_SEARCH_PROBE * sought * count.bit_length(),
            )
        ]
