"""An open device: its stream, pool, staging and pipelines."""

import atexit
import contextlib
import itertools
from collections.abc import Sequence

import numpy as np

from vkops import _native
from vkops._capabilities import Limits
from vkops._dtypes import Array
from vkops._errors import DeviceError, OutOfMemoryError
from vkops._native import Lease, Program
from vkops._runtime.pool import Pool
from vkops._runtime.programs import Linker
from vkops._runtime.staging import Staging
from vkops._spec import Spec

__all__ = ["Backend", "Lease", "Program"]


class Backend:
    def __init__(self, adapter: _native.Adapter, limits: Limits) -> None:
        self._adapter = adapter
        self._context = _native.Context(adapter)
        self.stream = _native.Stream(self._context)
        self.pool = Pool(self._context, self.stream, limits)
        self.staging = Staging(self.stream, self._allocate_mapped)
        self.linker = Linker(self._context, adapter, limits)
        atexit.register(self._finish)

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
        with contextlib.suppress(OutOfMemoryError):
            return _native.allocate(self._context, nbytes, True)
        self.pool.trim()
        return _native.allocate(self._context, nbytes, True)

    def _finish(self) -> None:
        # A driver's threads must be idle before its library is unloaded.
        with contextlib.suppress(DeviceError):
            self.stream.synchronize()
