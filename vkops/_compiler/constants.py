"""Ops on constants alone run while tracing. Traces share the results."""

import hashlib
import weakref
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from vkops._dtypes import Array
from vkops._runtime.backend import Lease
from vkops._runtime.device import Device
from vkops._runtime.launch import Launch
from vkops._spec import Spec
from vkops._tensor import Tensor, derived_from


class _Memory(list[Lease]):
    """That of a call's outputs. It lives as long as a tensor or a trace has one of them."""


class _Origin:
    """A way of making constants. It outlives their memory if other origins build on it."""

    memory: Callable[[], _Memory | None] = staticmethod(lambda: None)


_origins: weakref.WeakValueDictionary[Hashable, _Origin] = weakref.WeakValueDictionary()


def uploaded(array: Array, spec: Spec, device: Device) -> list[Tensor]:
    digest = hashlib.sha256(array.ravel().view(np.uint8).data).digest()
    return _shared((device, spec, digest), [spec], device, lambda: [device._backend.upload(array)])


def computed(call: Hashable, launch: Launch, operands: Sequence[Tensor]) -> list[Tensor]:
    recipe = call, *(derived_from(operand).identity for operand in operands)
    leases = [operand._storage for operand in operands]
    return _shared(recipe, launch.task.outputs, operands[0].device, lambda: launch.run(leases))


def _shared(
    recipe: Hashable, specs: Sequence[Spec], device: Device, make: Callable[[], list[Lease]]
) -> list[Tensor]:
    """New tensors, on the memory that this recipe last filled if anything still has that."""
    origin = _origins.setdefault(recipe, _Origin())
    memory = origin.memory() or _Memory(make())
    origin.memory = weakref.ref(memory)
    tensors = [Tensor(spec, device, lease) for spec, lease in zip(specs, memory, strict=True)]
    for index, derived in enumerate(map(derived_from, tensors)):
        derived.identity, derived.memory = (origin, index), memory
    return tensors
