"""The stored format of tensors, specs and quantizations; docs/numpy.md describes it.

Every pickle names `vkops._pickling.load`, so neither it nor this module may ever move. To change
a record, raise VERSION and go on reading the older ones.
"""

import copy
import copyreg
from collections.abc import Sequence
from typing import Any

import numpy as np

from vkops._dtypes import Array
from vkops._errors import ArgumentError, VkopsError
from vkops._ops.core import asarray
from vkops._plan import Task
from vkops._quant import Quant
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._tensor import Recorder, Tensor

VERSION = 2  # adds dtypes, and a Quant's block size. A record has the oldest format that holds it.
_FORMAT_1_DTYPES = frozenset(map(np.dtype, "?bBhHiIef"))  # of up to 32 bits, and NumPy's own


def load(version: int, *record: Any) -> Any:
    """The value that a record stands for. A tensor goes to the default device."""
    if isinstance(version, int) and version > VERSION:
        raise ArgumentError(
            f"the pickle has format {version}, and this vkops reads up to {VERSION}; upgrade vkops"
        )
    match record if version in (1, 2) else ():
        case "quant", scale, zero_point, axis, *block_size if len(block_size) < version:
            return Quant(scale, zero_point, axis, *block_size)
        case "spec", shape, dtype, quant:
            return Spec(shape, dtype, quant)
        case "tensor", Spec() as spec, bytes(data) if len(data) == spec.size * spec.dtype.itemsize:
            bits = np.frombuffer(data, f"<u{spec.dtype.itemsize}").reshape(spec.shape)
            return _uploaded(np.asarray(bits, bits.dtype.name).view(spec.dtype), spec)
        case ("kernel" | "elementwise") as kind, *parts:
            from vkops._ops import custom  # it imports this module

            return custom.CLASSES[kind](*parts)
    raise ArgumentError("the pickle is not a whole vkops tensor, Spec or Quant; save it again")


def _uploaded(values: Array, spec: Spec) -> Tensor:
    try:
        return asarray(values, spec.dtype, quant=spec.quant)
    except VkopsError as error:
        import multiprocessing

        if multiprocessing.parent_process() is None:
            raise
        # A pool's worker dies of an error in unpickling its task, and the caller waits for ever.
        return Tensor(spec, _FailedUpload(error), None)


class _FailedUpload(Recorder):
    """Owns a tensor that never reached a device, and raises the cause at any use of it."""

    def __init__(self, error: VkopsError) -> None:
        self._error = error

    @property
    def device(self) -> Device:  # type: ignore[override]
        raise self.no_values()

    def record(self, task: Task, operands: Sequence[Tensor]) -> Tensor:
        raise self.no_values()

    def no_values(self) -> VkopsError:
        return copy.copy(self._error)


def reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    unsigned = f"u{tensor.dtype.itemsize}"
    bits = np.asarray(tensor.numpy().view(unsigned), f"<{unsigned}")
    return load, (1, "tensor", tensor.spec, bits.tobytes())


def _reduce_spec(spec: Spec) -> tuple[Any, ...]:
    version = 1 if spec.dtype in _FORMAT_1_DTYPES else 2
    return load, (version, "spec", spec.shape, spec.dtype.name, spec.quant)


def _reduce_quant(quant: Quant) -> tuple[Any, ...]:
    if quant.block_size is not None:
        scales, zero_points = (
            np.asarray(each).tolist() for each in (quant.scale, quant.zero_point)
        )
        return load, (2, "quant", scales, zero_points, quant.axis, quant.block_size)
    return load, (1, "quant", quant.scale, quant.zero_point, quant.axis)


# Left to themselves, these two would store the private modules that define them.
copyreg.pickle(Spec, _reduce_spec)
copyreg.pickle(Quant, _reduce_quant)
