"""A Fourier transform along one axis, on shaders/fft/transform.comp."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vkops._capabilities import Capabilities, Driver
from vkops._dtypes import COMPLEX64, Array, DType, is_complex, part_dtype, promote
from vkops._kernels.common import (
    ceil_div,
    divisor,
    has_many_registers,
    power_of_two,
    with_doubles,
    with_vectors,
)
from vkops._kernels.dispatch import OUTPUT, Buffer, Dispatch, Input, Scratch, Table, Value, round_up
from vkops._kernels.fft import tables
from vkops._kernels.fft.factors import Radices, Room, padded_length, passes
from vkops._kernels.pieces import WORK_PER_DOUBLE
from vkops._kernels.task import Task
from vkops._spec import Spec, check_limits

_RADICES = tuple(range(16, 1, -1))
_SMALL_RADICES = 8, 7, 6, 5, 4, 3, 2
_EMULATED_RADICES = 7, 6, 5, 4, 3, 2  # larger butterflies take too long to build
_BANKS = 16
_SECTOR_BYTES, _CACHE_LINE_BYTES = 32, 128
_CPU_WORKGROUP, _GPU_WORKGROUPS = 8, (64, 256)
_MOST_SHARED_BYTES = 2**16


@dataclass(frozen=True)
class _End:
    """What a series of passes reads, or writes."""

    buffer: Buffer
    length: int
    constants: Mapping[str, int] = field(default_factory=dict)
    push: Mapping[str, Value] = field(default_factory=dict)
    tables: Mapping[str, Array] = field(default_factory=dict)  # by their places' names in `push`

    def weighed(self, flag: str, **weights: Array) -> "_End":
        return replace(
            self, constants={**self.constants, flag: True}, tables={**self.tables, **weights}
        )


@dataclass(frozen=True)
class Transform(Task):
    """The source is cut or padded to `points`, and the output may be only the first of them.

    A real output says that the source is the first half of a Hermitian line.
    """

    source: Spec
    output: Spec
    axis: int
    points: int
    is_inverse: bool
    scale: float

    @property
    def dtype(self) -> DType:
        return promote(self.output.dtype, COMPLEX64)

    @property
    def inner(self) -> int:
        return math.prod(self.output.shape[self.axis + 1 :])

    @property
    def lines(self) -> int:
        return self.output.size // self.output.shape[self.axis]

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        room, (source, result) = self._room(device), self._ends()
        if direct := passes(self.points, room):
            return list(self._series(direct, source, result, device))
        # Bluestein's method: a convolution, by two transforms of a longer and easier length.
        padded = padded_length(2 * self.points - 1)
        chirp, spectrum = tables.chirp_and_filter(self.points, padded)
        source = source.weighed("WEIGHS_SOURCE", source_weights=chirp)
        result = result.weighed("WEIGHS_RESULT", result_weights=chirp)
        result = replace(result, push={**result.push, "result_sign": int(not self.is_inverse)})
        series = passes(padded, room)
        assert series is not None
        if len(series) == 1:
            source = source.weighed("CONVOLVES", filter_weights=spectrum)
            return list(self._series(series, source, result, device))
        middle = self._scratch(padded)
        filtered = replace(middle, push={"result_sign": 1, "scale": self._words(1)})
        filtered = filtered.weighed("WEIGHS_RESULT", result_weights=spectrum)
        return [
            *self._series(series, source, filtered, device),
            *self._series(series, middle, result, device),
        ]

    def _room(self, device: Capabilities) -> Room:
        is_double, itemsize = self.dtype != COMPLEX64, self.dtype.itemsize
        slots = min(device.limits.max_shared_bytes, _MOST_SHARED_BYTES) // itemsize
        room = Room(slots // _BANKS * _BANKS, _SECTOR_BYTES // itemsize, _SMALL_RADICES)
        if device.chip.driver == Driver.SWIFTSHADER:
            # It takes minutes to build a butterfly of 16, and seconds for each one of doubles.
            return Room(max(_EMULATED_RADICES), 1, _EMULATED_RADICES) if is_double else room
        if is_double and "float64" not in device.features:
            return room._replace(radices=_EMULATED_RADICES)
        has_registers = device.kind == "cpu" or (not is_double and has_many_registers(device))
        return room._replace(radices=_RADICES) if has_registers else room

    def _ends(self) -> tuple[_End, _End]:
        is_half, sign = not is_complex(self.output.dtype), int(self.is_inverse)
        length = self.source.shape[self.axis]
        given = min(length, self.points // 2 + 1 if is_half else self.points)
        source = _End(
            Input(0),
            length,
            {"REAL_SOURCE": not is_complex(self.source.dtype), "HALF_SOURCE": is_half},
            {"given": given, "source_sign": sign},
        )
        middle = 0 if self.points % 2 else self.points // 2
        push = {"result_sign": sign, "scale": self._words(self.scale), "middle": middle}
        forms = {"REAL_RESULT": is_half, "HERMITIAN_RESULT": not is_complex(self.source.dtype)}
        return source, _End(OUTPUT, self.output.shape[self.axis], forms, push)

    def _words(self, number: float) -> Value:
        words: list[int] = np.array([number], part_dtype(self.dtype)).view(np.uint32).tolist()
        return words

    def _scratch(self, length: int) -> _End:
        return _End(Scratch(check_limits(Spec((self.lines, length), self.dtype)).nbytes), length)

    def _series(
        self, series: Sequence[Radices], first: _End, last: _End, device: Capabilities
    ) -> Iterator[Dispatch]:
        total, done = math.prod(map(math.prod, series)), 1
        spare = [self._scratch(total) for _ in series[1:3]]
        ends = [first, *(spare[number % 2] for number in range(len(series) - 1)), last]
        for radices, source, result in zip(series, ends, ends[1:], strict=False):
            yield self._pass(radices, done, total, source, result, device)
            done *= math.prod(radices)

    def _pass(
        self,
        radices: Radices,
        done: int,
        total: int,
        source: _End,
        result: _End,
        device: Capabilities,
    ) -> Dispatch:
        length = math.prod(radices)
        left, lines = total // done // length, self.lines * total // length
        is_across = self.inner * done * left > 1
        workgroup, each = self._team(radices, is_across, device)
        table, places = self._table(
            {"": tables.roots(np.arange(length), length), **source.tables, **result.tables}
            | (tables.long_roots(length * left) if left > 1 else {})
        )
        constants = {
            "WORKGROUP": workgroup,
            "LINES": each,
            **{f"RADIX_{stage}": radix for stage, radix in enumerate(radices)},
            "SLOTS": round_up(each * length, _BANKS) if radices[1:] else 1,
            "SPREADS": device.kind != "cpu",
            "LOADS_ACROSS": is_across,
            "STORES_ACROSS": self.inner * done > 1,
            "PADS": source.push.get("given", total) != total or result.length < total,
            "HAS_NEXT_PASS": left > 1,
        }
        push: dict[str, Value] = {
            **{"inner": divisor(self.inner), "done": divisor(done), "left": divisor(left)},
            **{"lines": lines, "source_length": source.length, "result_length": result.length},
            "points": self.points if source.push else total,
            "given": total,
        }
        is_double = self.dtype != COMPLEX64
        return Dispatch(
            with_vectors(with_doubles("fft/transform", part_dtype(self.dtype)), device),
            (source.buffer, result.buffer, result.buffer, table),
            ceil_div(lines, each),
            {**constants, **source.constants, **result.constants},
            {**push, **places, **source.push, **result.push},
            5 * lines * length * length.bit_length() * (WORK_PER_DOUBLE if is_double else 1),
        )

    def _table(self, parts: Mapping[str, Array]) -> tuple[Table, dict[str, int]]:
        starts = np.cumsum([0, *map(len, parts.values())]).tolist()
        places = {name: start for name, start in zip(parts, starts, strict=False) if name}
        return Table(np.concatenate([*parts.values()], dtype=self.dtype)), places

    def _team(self, radices: Radices, is_across: bool, device: Capabilities) -> tuple[int, int]:
        """A workgroup's invocations, and its lines."""
        length = math.prod(radices)
        butterflies = length // max(radices)
        least, most = (_CPU_WORKGROUP,) * 2 if device.kind == "cpu" else _GPU_WORKGROUPS
        wanted = ceil_div(4 * least if device.kind == "cpu" else 2 * least, butterflies)
        wanted = max(wanted, _CACHE_LINE_BYTES // self.dtype.itemsize if is_across else 1)
        room = self._room(device).slots // length if radices[1:] else wanted * 2
        each = min(power_of_two(wanted), 1 << room.bit_length() - 1)
        invocations = power_of_two(each * butterflies, min(most, device.limits.max_invocations))
        return max(invocations, least), each
