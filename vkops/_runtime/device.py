"""The Device class."""

from collections.abc import Hashable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NoReturn, final

from vkops import _native
from vkops._cache import BoundedCache
from vkops._capabilities import (
    EXTRAS,
    FEATURES,
    Capabilities,
    Chip,
    Driver,
    Fragment,
    Limits,
    Trait,
)
from vkops._errors import ArgumentError
from vkops._plan import Task
from vkops._runtime.backend import Backend, MemoryStats
from vkops._runtime.forks import opening
from vkops._runtime.launch import Launch
from vkops._spec import Spec

KINDS = {"DiscreteGpu": "discrete", "IntegratedGpu": "integrated", "Cpu": "cpu"}
_MOST_PLANS = 4096
_MOST_SCALARS = 1024
_MOST_TABLE_BYTES = 2**26

entered: ContextVar[tuple["Device", ...]] = ContextVar("entered", default=())
_backends: dict[_native.Adapter, Backend] = {}


@final
class Device:
    """A GPU, or a driver that runs shaders on the CPU. `vk.devices()` lists them.

    Inside `with device:` it is the default, for the current thread or asyncio task only.

    >>> with vk.devices()[0] as device:
    ...     vk.asarray([1, 2]).device is device
    True
    """

    def __init__(self, adapter: _native.Adapter, capabilities: Capabilities) -> None:
        self._adapter = adapter
        self._capabilities = capabilities
        self._launches: BoundedCache[Hashable, Launch] = BoundedCache(_MOST_PLANS)
        self._scalars: BoundedCache[Hashable, Any] = BoundedCache(_MOST_SCALARS)
        self._table_bytes = 0
        self._opened: Backend | None = None

    @property
    def name(self) -> str:
        """What the driver calls it."""
        return self._adapter.name

    @property
    def kind(self) -> str:
        """One of "discrete", "integrated", "virtual" and "cpu"."""
        return self._capabilities.kind

    @property
    def features(self) -> frozenset[str]:
        """The optional features that kernels may use, less those in VKOPS_DISABLE."""
        return self._capabilities.features

    @property
    def limits(self) -> Limits:
        """How large a tensor, a workgroup or a dispatch may be on it."""
        return self._capabilities.limits

    def memory_stats(self) -> MemoryStats:
        """How much memory vkops holds on this device, and how much of it tensors use."""
        return self._backend.stats()

    def empty_cache(self) -> None:
        """Wait for pending work, and give the memory that no tensor uses back to the driver."""
        if backend := _backends.get(self._adapter):
            backend.reclaim()

    def synchronize(self) -> None:
        """Wait until all ops called so far on this device have finished."""
        if backend := _backends.get(self._adapter):
            backend.stream.synchronize()

    def __enter__(self) -> "Device":
        entered.set((*entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        entered.set(entered.get()[:-1])

    def __repr__(self) -> str:
        return f"Device({self.name!r}, kind={self.kind!r})"

    def __deepcopy__(self, memo: object) -> "Device":
        return self

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a device belongs to its process; pass its name, for VKOPS_DEVICE")

    @property
    def _backend(self) -> Backend:
        return self._opened or self._open()

    def _open(self) -> Backend:
        with opening:
            if self._adapter not in _backends:
                _backends[self._adapter] = Backend(self._adapter, self._capabilities)
            backend = _backends[self._adapter]
            backend.caches.update({id(each): each for each in (self._launches, self._scalars)})
            self._opened = backend
        return backend

    def _prepare(self, key: Hashable, task: Task, inputs: Sequence[Spec]) -> Launch:
        launch = Launch(self._backend, self._capabilities, task, [spec.nbytes for spec in inputs])
        # Plans keep their tables on the device, so their number alone does not bound memory.
        if self._table_bytes > _MOST_TABLE_BYTES and launch.table_bytes:
            self._launches.clear()
            self._table_bytes = 0
        self._table_bytes += launch.table_bytes
        return self._launches.remember(key, launch)

    def _without(self, *features: str) -> "Device":
        """The same hardware with features switched off, as VKOPS_DISABLE does."""
        return Device(self._adapter, self._capabilities.without(features))

    def _with(self, **changes: Any) -> "Device":
        """The same hardware, planned for as if these fields of its capabilities differed."""
        return Device(self._adapter, replace(self._capabilities, **changes))


def check_device(device: object) -> None:
    """Check a `device` argument, which may be None."""
    if device is not None and not isinstance(device, Device):
        raise ArgumentError(f"device must be one of vk.devices(), not {device!r}")


def capabilities_of(adapter: _native.Adapter) -> Capabilities:
    limits = adapter.limits
    x, y, z = (limits.pop(f"max_workgroups_{axis}") for axis in "xyz")
    limits["max_storage_buffers"] = min(limits["max_storage_buffers"], _native.MAX_BINDINGS)
    fragments = []
    for sizes, types, options in adapter.fragments:
        a, b, accumulator, result = (name.lower().replace("sint", "int") for name in types)
        fragments.append(Fragment(*sizes, a, b, accumulator, result, *options))
    chip = adapter.chip
    if "SwiftShader" in adapter.name:  # old ones cannot say so
        chip["driver"] = Driver.SWIFTSHADER
    return Capabilities(
        KINDS.get(adapter.kind, "virtual"),
        frozenset(adapter.features).intersection(FEATURES),
        Limits(max_workgroups=(x, y, z), **limits),
        tuple(fragments),
        frozenset(trait for trait in Trait if trait in adapter.features),
        Chip(**chip),
        frozenset(adapter.features).intersection(EXTRAS),
    )
