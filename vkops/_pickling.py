"""The stored format of tensors, specs and quantizations; docs/numpy.md describes it.

Every pickle names `vkops._pickling.load`, so neither it nor this module may ever move. To change
a record, raise VERSION and go on reading the older ones.
"""

import copy
import copyreg
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from vkops import _registry as ops
from vkops._dtypes import Array, part_dtype
from vkops._errors import ArgumentError, VkopsError
from vkops._kernels.task import Task
from vkops._ops.creation.from_data import asarray
from vkops._quant import Quant
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._storage import Storage
from vkops._tensor import Tensor
from vkops._tracing import Recorder

VERSION = 4  # 2 adds dtypes, a Quant's block size, and kernels; 3 float64; 4 complex numbers


def load(version: int, *record: Any) -> Any:
    """The value that a record stands for. A tensor goes to the default device."""
    if isinstance(version, int) and version > VERSION:
        raise ArgumentError(
            f"the pickle has format {version}, and this vkops reads up to {VERSION}; upgrade vkops"
        )
    match record if version in (1, 2, 3, 4) else ():
        case "quant", scale, zero_point, axis, *block_size if len(block_size) <= (version > 1):
            return Quant(scale, zero_point, axis, *block_size)
        case "spec", shape, dtype, quant:
            return Spec(shape, dtype, quant)
        case "tensor", Spec() as spec, bytes(data) if len(data) == spec.size * spec.dtype.itemsize:
            bits = np.frombuffer(data, f"<u{part_dtype(spec.dtype).itemsize}")
            values = np.asarray(bits, bits.dtype.name).view(spec.dtype)
            return _uploaded(values.reshape(spec.shape), spec)
        case ("kernel" | "elementwise") as kind, *parts:
            return (ops.Kernel if kind == "kernel" else ops.ElementwiseKernel)(*parts)
    raise ArgumentError("the pickle is not a whole vkops tensor, Spec or Quant; save it again")


def _uploaded(values: Array, spec: Spec) -> Tensor:
    try:
        return asarray(values, spec.dtype, quant=spec.quant)
    except VkopsError as error:
        import multiprocessing

        if multiprocessing.parent_process() is None:
            raise
        # A pool's worker dies of an error in unpickling its task, and the caller waits for ever.
        return Tensor._of(spec, Storage(_FailedUpload(error), None))


class _FailedUpload(Recorder):
    """Owns a tensor that never reached a device, and raises the cause at any use of it."""

    def __init__(self, error: VkopsError) -> None:
        self._error = error

    @property
    def device(self) -> Device:  # type: ignore[override]
        raise self.no_values()

    def record(self, task: Task, operands: Sequence[Tensor]) -> list[Tensor]:
        raise self.no_values()

    def no_values(self) -> VkopsError:
        return copy.copy(self._error)


def record(*parts: Any) -> tuple[Any, ...]:
    return load, (VERSION, *parts)


def _reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    if tensor._is_scalar:
        return operator.getitem, (asarray(tensor), ())
    unsigned = f"u{part_dtype(tensor.dtype).itemsize}"
    bits = np.asarray(tensor.numpy().ravel().view(unsigned), f"<{unsigned}")
    return record("tensor", tensor.spec, bits.tobytes())


def _reduce_quant(quant: Quant) -> tuple[Any, ...]:
    if quant.block_size is None:
        return record("quant", quant.scale, quant.zero_point, quant.axis)
    scales, zero_points = (np.asarray(each).tolist() for each in (quant.scale, quant.zero_point))
    return record("quant", scales, zero_points, quant.axis, quant.block_size)


# Left to themselves, these would store the private modules that define them.
copyreg.pickle(Tensor, _reduce_tensor)
copyreg.pickle(Spec, lambda spec: record("spec", spec.shape, spec.dtype.name, spec.quant))
copyreg.pickle(Quant, _reduce_quant)
