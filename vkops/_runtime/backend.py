"""An open device: its stream, pool, staging and pipelines."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from vkops import _native
from vkops._cache import BoundedCache
from vkops._capabilities import Capabilities
from vkops._dtypes import FOUR_BIT_DTYPES, Array
from vkops._errors import DeviceError, OutOfMemoryError, warn_of_speed
from vkops._kernels.dispatch import VECTOR_BYTES
from vkops._native import Lease, Program
from vkops._runtime.faults import Faults
from vkops._runtime.pipelines import Pipelines
from vkops._runtime.pool import MemoryType, MemoryTypes, Pool, with_room
from vkops._runtime.programs import Linked, program
from vkops._runtime.slow_doubles import slowness
from vkops._runtime.staging import Staging, spread_out, two_to_a_byte
from vkops._spec import Spec

__all__ = ["Backend", "Lease", "MemoryStats", "Program"]

_DROPPED_PER_SWEEP = 50


@dataclass(frozen=True)
class MemoryStats:
    """A device's memory, as `Device.memory_stats` gives it.

    Attributes:
        in_use: bytes that live tensors take. Each is rounded up, by up to an eighth.
        reserved: bytes that vkops holds for tensors, in use or not.
        staging: bytes that it holds for uploads and readbacks.
        allocations: how many blocks of memory it has from the driver.
    """

    in_use: int
    reserved: int
    staging: int
    allocations: int


class Backend:
    def __init__(self, adapter: _native.Adapter, device: Capabilities) -> None:
        self._adapter, self._has_warned = adapter, False
        self._context = _native.Context(adapter)
        self.stream = _native.Stream(self._context)
        # Those whose entries hold device memory, for as long as their Device lives.
        self.caches: WeakValueDictionary[int, BoundedCache[Any, Any]] = WeakValueDictionary()
        unified = adapter.kind in ("IntegratedGpu", "Cpu")
        types = MemoryTypes.best(self._context.memory_types(), unified=unified)
        self._context.upload_type = types.uploads.number
        self._context.maps_tensors = types.writes_directly
        self.pool = Pool(self._context, self.stream, device, types.tensors, self.reclaim)
        self.staging = Staging(self.stream, self._allocate_staging, types)
        self.host_memory = functools.partial(self._allocate_staging, kind=types.uploads)
        self.faults = Faults(self.stream, self.host_memory)
        self.pipelines = Pipelines(self._build_pipeline, on_cpu=adapter.kind == "Cpu")
        self._dropped_at_sweep = 0
        self._placeholder = self._allocate_staging(VECTOR_BYTES, types.uploads)
        self.stream.reclaim = self.reclaim

    def stats(self) -> MemoryStats:
        context = self._context
        staging = context.staging_bytes - self._placeholder.nbytes - self.faults.nbytes
        return MemoryStats(self.pool.in_use, context.device_bytes, staging, context.device_blocks)

    def reclaim(self) -> None:
        """Wait for pending work, and free all memory that can be done without."""
        self.stream.refuse_if_unusable()
        for cache in list(self.caches.values()):
            cache.clear()
        self.staging.release()
        self.pool.trim()

    def synchronize(self) -> None:
        self.stream.synchronize()
        self.faults.raise_any()

    def upload(self, array: Array) -> Lease:
        if array.dtype in FOUR_BIT_DTYPES:
            array = two_to_a_byte(array)
        lease = self.pool.lease(array.nbytes)
        self.staging.upload(array, lease.region)
        return lease

    def copy(self, source: Lease, nbytes: int) -> Lease:
        lease = self.pool.lease(nbytes)
        self.stream.copy(source.region.part(0, nbytes), lease.region.part(0, nbytes), False)
        return lease

    def download(self, lease: Lease, spec: Spec, offset: int = 0) -> Array:
        try:
            array = np.empty(spec.shape, spec.dtype)
        except MemoryError:
            raise OutOfMemoryError(f"the host has no room for {spec.nbytes:,} bytes") from None
        source = lease.region.part(offset, spec.nbytes) if offset else lease.region
        self.staging.download(source, array.reshape(-1).view(np.uint8)[: spec.nbytes])
        self.faults.raise_any()
        if spec.dtype in FOUR_BIT_DTYPES:
            spread_out(array)
        return array

    def program(self, steps: Sequence[Linked], device: Capabilities) -> Program:
        self.stream.refuse_if_unusable()
        for step in steps:
            if not self._has_warned and (advice := self.advice(step, device)):
                self._has_warned = True
                warn_of_speed(advice)
        pipelines = self.pipelines.of([step.recipe for step in steps])
        if self.pipelines.dropped >= self._dropped_at_sweep + _DROPPED_PER_SWEEP:
            self._sweep_plans()
        return program(steps, pipelines, device)

    def advice(self, step: Linked, device: Capabilities) -> str | None:
        """How to make this dispatch much quicker, if there is a way."""
        return slowness(self._adapter.name, device) if step.is_heavy_double else None

    def time(self, programs: Sequence[Program], leases: list[Lease]) -> list[float]:
        """Run the programs one after another, and return each one's seconds on the device."""
        if not self._adapter.timestamp_bits:
            raise DeviceError(f"{self._adapter.name} has no timestamps to profile with")
        marks = [self.stream.timestamp()]
        for each in programs:
            self.stream.run(each, leases)
            marks.append(self.stream.timestamp())
        self.synchronize()
        ticks = [mark.ticks() for mark in marks]
        wrap, tick = 2**self._adapter.timestamp_bits, self._adapter.timestamp_nanoseconds * 1e-9
        return [(end - start) % wrap * tick for start, end in itertools.pairwise(ticks)]

    def _sweep_plans(self) -> None:
        """Drop the plans that alone keep a pipeline alive."""
        self._dropped_at_sweep = self.pipelines.dropped
        for cache in list(self.caches.values()):
            cache.drop(lambda plan: not self.pipelines.keeps(getattr(plan, "recipes", ())))

    def _allocate_staging(self, nbytes: int, kind: MemoryType) -> _native.Region:
        allocate = functools.partial(_native.allocate, self._context, nbytes, kind.number, True)
        return with_room(allocate, self.reclaim)

    def _build_pipeline(self, *arguments: Any) -> _native.Pipeline:
        return with_room(lambda: _native.Pipeline(self._placeholder, *arguments), self.reclaim)
