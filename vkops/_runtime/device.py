"""The Device class, and how devices are found and the default one is chosen."""

import functools
import os
import re
from collections.abc import Hashable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NoReturn, cast, final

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
from vkops._errors import ArgumentError, NoDeviceError
from vkops._kernels.task import Task
from vkops._runtime import drivers
from vkops._runtime.backend import Backend, MemoryStats
from vkops._runtime.forks import opening
from vkops._runtime.launch import Launch
from vkops._system import is_arm

KINDS = {"DiscreteGpu": "discrete", "IntegratedGpu": "integrated", "Cpu": "cpu"}
_MOST_PLANS = 4096
_MOST_SCALARS = 1024
_MOST_TABLE_BYTES = 2**26

entered: ContextVar[tuple["Device", ...]] = ContextVar("entered", default=())
_backends: dict[_native.Adapter, Backend] = {}

_BEST_FIRST = ("discrete", "integrated", "virtual", "cpu")
_LLVM_SOUND_ON_ARM = 19  # 15, as in Debian 12, aborts; those between are untried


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
        # A call has a plan, or else the places of the views among its operands to copy first.
        self._launches: BoundedCache[Hashable, Launch | frozenset[int]] = BoundedCache(_MOST_PLANS)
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
        """Wait until all ops called so far on this device have finished.

        Like any wait, it raises an error that only the device could see.
        """
        if backend := _backends.get(self._adapter):
            backend.synchronize()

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

    def _prepare(
        self,
        key: Hashable,
        task: Task,
        input_bytes: Sequence[int],
        read_bytes: Sequence[int],
        stretches: bool = False,
    ) -> Launch:
        launch = Launch(
            self._backend, self._capabilities, task, input_bytes, 1, read_bytes, stretches=stretches
        )
        # Plans keep their tables on the device, so their number alone does not bound memory.
        if self._table_bytes > _MOST_TABLE_BYTES and launch.table_bytes:
            self._launches.clear()
            self._table_bytes = 0
        self._table_bytes += launch.table_bytes
        return cast(Launch, self._launches.remember(key, launch))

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
        _traits_of(adapter),
        Chip(**chip),
        frozenset(adapter.features).intersection(EXTRAS),
    )


def _traits_of(adapter: _native.Adapter) -> frozenset[Trait]:
    traits = frozenset(trait for trait in Trait if trait in adapter.features)
    llvm = re.match(r"llvmpipe \(LLVM (\d+)", adapter.name)
    if llvm and int(llvm[1]) < _LLVM_SOUND_ON_ARM and is_arm():
        return traits - {Trait.EXACT_HALVES} | {Trait.ABORTS_ON_HALVES}
    return traits


_found: list[Device] = []


def devices() -> list[Device]:
    """The Vulkan devices, best first. Raises NoDeviceError if there is none."""
    if not _found:
        with opening:
            _found[:] = _found or _search()
    return list(_found)


def default_device() -> Device:
    """The device of the innermost `with device:`, else VKOPS_DEVICE's choice, else the best."""
    stack = entered.get()
    return stack[-1] if stack else find_device(os.environ.get("VKOPS_DEVICE", ""))


def synchronize() -> None:
    """Wait until all ops called so far, on any device, have finished."""
    for device in _found:
        device.synchronize()


@functools.lru_cache(16)
def find_device(choice: str) -> Device:
    """The device with this index, or the best one with this text in its name."""
    choice = choice.strip()
    # lavapipe calls its device llvmpipe.
    text = choice.casefold().replace("lavapipe", "llvmpipe")
    found = devices()
    by_index = {str(index): device for index, device in enumerate(found)}
    if choice in by_index:
        return by_index[choice]
    is_index = choice.isdecimal() and len(choice) <= 2  # longer numbers are models, as 4090
    for device in found:
        if not is_index and text in device.name.casefold():
            return device
    listing = "; ".join(f"{index}: {device.name}" for index, device in by_index.items())
    raise NoDeviceError(
        f"no device matches {choice!r}; set VKOPS_DEVICE to an index or to part of a name "
        f"({listing})"
    )


def _search() -> list[Device]:
    disabled = os.environ.get("VKOPS_DISABLE", "").replace(",", " ").lower().split()
    found = [_device(adapter, disabled) for adapter in drivers.adapters()]
    # SwiftShader is the slower of the two software drivers.
    return sorted(found, key=lambda each: (_BEST_FIRST.index(each.kind), "Swift" in each.name))


def _device(adapter: _native.Adapter, disabled: Sequence[str]) -> Device:
    from vkops._runtime.tuned import load_table  # its imports would slow `import vkops`

    capabilities = capabilities_of(adapter).without(disabled)
    return Device(adapter, replace(capabilities, tuned=load_table(capabilities)))
