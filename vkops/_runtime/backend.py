"""An open device: its stream, pool, staging and pipelines."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from vkops import _native
from vkops._capabilities import Limits
from vkops._dtypes import Array
from vkops._errors import DeviceError, OutOfMemoryError
from vkops._native import Lease, Program
from vkops._plan import VECTOR_BYTES
from vkops._runtime.pool import Pool
from vkops._runtime.programs import Linker
from vkops._runtime.staging import Staging
from vkops._spec import Spec

__all__ = ["Backend", "Lease", "MemoryStats", "Program"]

Made = TypeVar("Made")


@dataclass(frozen=True)
class MemoryStats:
    """A device's memory, in bytes. `in_use` counts whole slots, up to an eighth above `nbytes`."""

    in_use: int
    reserved: int
    staging: int
    allocations: int


class Backend:
    def __init__(self, adapter: _native.Adapter, limits: Limits) -> None:
        self._adapter = adapter
        self._context = _native.Context(adapter)
        self.stream = _native.Stream(self._context)
        self.caches: list[dict[Any, Any]] = []  # those whose entries hold device memory
        self.pool = Pool(self._context, self.stream, limits, self.reclaim)
        self.staging = Staging(self.stream, self._allocate_mapped)
        self.linker = Linker(self.stream, self._build_pipeline, adapter, limits)
        self._placeholder = self._allocate_mapped(VECTOR_BYTES)
        self.stream.reclaim = self.reclaim

    def stats(self) -> MemoryStats:
        context = self._context
        staging = context.mapped_bytes - self._placeholder.nbytes
        return MemoryStats(self.pool.in_use, context.device_bytes, staging, context.device_blocks)

    def reclaim(self) -> None:
        """Wait for pending work, and free all memory that can be done without."""
        self.stream.refuse_if_unusable()
        for cache in self.caches:
            cache.clear()
        self.staging.release()
        self.pool.trim()

    def upload(self, array: Array) -> Lease:
        lease = self.pool.lease(array.nbytes)
        self.staging.upload(array, lease.region)
        return lease

    def download(self, lease: Lease, spec: Spec) -> Array:
        try:
            array = np.empty(spec.shape, spec.dtype)
        except MemoryError:
            raise OutOfMemoryError(f"the host has no room for {spec.nbytes:,} bytes") from None
        self.staging.download(lease.region, array)
        return array

    def time(self, programs: Sequence[Program], leases: list[Lease]) -> list[float]:
        """Run the programs one after another, and return each one's seconds on the device."""
        if not self._adapter.timestamp_bits:
            raise DeviceError(f"{self._adapter.name} has no timestamps to profile with")
        marks = [self.stream.timestamp()]
        for program in programs:
            self.stream.run(program, leases)
            marks.append(self.stream.timestamp())
        self.stream.synchronize()
        ticks = [mark.ticks() for mark in marks]
        wrap, tick = 2**self._adapter.timestamp_bits, self._adapter.timestamp_nanoseconds * 1e-9
        return [(end - start) % wrap * tick for start, end in itertools.pairwise(ticks)]

    def _allocate_mapped(self, nbytes: int) -> _native.Region:
        return self._with_room(lambda: _native.allocate(self._context, nbytes, True))

    def _build_pipeline(
        self, spirv: bytes, constants: Sequence[int], bindings: int
    ) -> _native.Pipeline:
        return self._with_room(
            lambda: _native.Pipeline(self._placeholder, spirv, constants, bindings)
        )

    def _with_room(self, make: Callable[[], Made]) -> Made:
        with contextlib.suppress(OutOfMemoryError):
            return make()
        self.reclaim()
        return make()
