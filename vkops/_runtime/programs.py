"""Turns dispatches into native programs, creating each pipeline once."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from vkops import _native
from vkops._cache import BoundedCache
from vkops._capabilities import Limits
from vkops._errors import DeviceError, LimitError, OutOfMemoryError
from vkops._plan import VECTOR_BYTES, Buffer, Dispatch, Value, Window, round_up
from vkops._runtime.patches import patched
from vkops._runtime.pool import check_size
from vkops._runtime.spirv import Shader, load_shader

# Where a buffer is: its place among the leases that the program runs on, an offset and a size.
Locate: TypeAlias = Callable[[Buffer], tuple[int, int, int]]

_MOST_PIPELINES = 1024


class Linker:
    def __init__(
        self,
        stream: _native.Stream,
        build: Callable[[bytes, Sequence[int], int], _native.Pipeline],
        adapter: _native.Adapter,
        limits: Limits,
    ) -> None:
        self._stream = stream
        self._build = build
        self._limits = limits
        self._freezes = "SwiftShader" in adapter.name
        # SwiftShader keeps IEEE values unasked, and stops optimizing a module that asks.
        self._preserves_nan = "float_controls" in adapter.features and not self._freezes
        self._pipelines: BoundedCache[tuple[str, tuple[int, ...]], _native.Pipeline]
        self._pipelines = BoundedCache(_MOST_PIPELINES)

    def link(self, dispatches: Iterable[tuple[Dispatch, Locate]]) -> _native.Program:
        self._stream.refuse_if_unusable()
        steps = []
        for dispatch, locate in dispatches:
            shader = load_shader(dispatch.shader)
            self._check_grid(dispatch.grid)
            bindings = [
                (*self._range(buffer, locate), written)
                for buffer, written in zip(dispatch.buffers, shader.written, strict=True)
            ]
            pipeline = self._pipeline(dispatch, shader)
            steps.append((pipeline, bindings, _push_words(dispatch, shader), dispatch.grid))
        return _native.Program(steps)

    def _check_grid(self, grid: tuple[int, int, int]) -> None:
        most = self._limits.max_workgroups
        if any(count > limit for count, limit in zip(grid, most, strict=True)):
            raise LimitError(f"{grid} workgroups are past this device's {most}; work in pieces")

    def _range(self, buffer: Buffer | Window, locate: Locate) -> tuple[int, int, int]:
        slot, offset, nbytes = locate(buffer.buffer if isinstance(buffer, Window) else buffer)
        check_size(offset + nbytes, self._limits)
        if isinstance(buffer, Window):
            offset, nbytes = offset + buffer.offset, buffer.nbytes
        bound = round_up(max(nbytes, 1), VECTOR_BYTES)
        if bound > self._limits.max_buffer_range:
            raise LimitError(
                f"it needs {nbytes:,} bytes in one buffer, and this device's shaders reach "
                f"{self._limits.max_buffer_range:,}; work in pieces"
            )
        return slot, offset, bound

    def _pipeline(self, dispatch: Dispatch, shader: Shader) -> _native.Pipeline:
        constants = list(shader.constant_defaults)
        for name, value in dispatch.constants.items():
            constants[shader.constant_ids[name]] = int(value) % 2**32
        key = dispatch.shader, tuple(constants)
        if pipeline := self._pipelines.get(key):
            return pipeline
        spirv = patched(shader, constants, preserve_nan=self._preserves_nan, freeze=self._freezes)
        try:
            pipeline = self._build(spirv, constants, len(shader.written))
        except (DeviceError, OutOfMemoryError) as error:
            raise type(error)(f"could not build the kernel {dispatch.shader}: {error}") from None
        return self._pipelines.remember(key, pipeline)


def _push_words(dispatch: Dispatch, shader: Shader) -> list[int]:
    push = [0] * _native.PUSH_WORDS
    for name, value in dispatch.push.items():
        words, place = list(_words(value)), shader.push_words[name]
        assert len(words) <= len(place), f"{dispatch.shader}: {name} has room for {len(place)}"
        push[place.start : place.start + len(words)] = words
    return push


def _words(value: Value) -> Iterator[int]:
    if isinstance(value, int):
        yield value % 2**32
    elif isinstance(value, float):
        yield from struct.unpack("I", struct.pack("f", value))
    else:
        for item in value:
            yield from _words(item)
