"""The stored format of tensors, specs and quantizations; docs/numpy.md describes it.

Every pickle names `vkops._pickling.load`, so neither it nor this module may ever move. To change
a record, raise VERSION and go on reading the older ones.
"""

import copyreg
from typing import Any

import numpy as np

from vkops._errors import ArgumentError
from vkops._ops.core import asarray
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor

VERSION = 1


def load(version: int, *record: Any) -> Tensor | Spec | Quant:
    """The value that a record stands for. A tensor goes to the default device."""
    if isinstance(version, int) and version > VERSION:
        raise ArgumentError(
            f"the pickle has format {version}, and this vkops reads up to {VERSION}; upgrade vkops"
        )
    match record if version == 1 else ():
        case "quant", scale, zero_point, axis:
            return Quant(scale, zero_point, axis)
        case "spec", shape, dtype, quant:
            return Spec(shape, dtype, quant)
        case "tensor", Spec() as spec, bytes(data) if len(data) == spec.nbytes:
            values = np.frombuffer(data, spec.dtype.newbyteorder("<")).reshape(spec.shape)
            return asarray(values, quant=spec.quant)
    raise ArgumentError("the pickle is not a whole vkops tensor, Spec or Quant; save it again")


def reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    values = np.asarray(tensor.numpy(), tensor.dtype.newbyteorder("<"))
    return load, (VERSION, "tensor", tensor.spec, values.tobytes())


def _reduce_spec(spec: Spec) -> tuple[Any, ...]:
    return load, (VERSION, "spec", spec.shape, spec.dtype.name, spec.quant)


def _reduce_quant(quant: Quant) -> tuple[Any, ...]:
    return load, (VERSION, "quant", quant.scale, quant.zero_point, quant.axis)


# Left to themselves, these two would store the private modules that define them.
copyreg.pickle(Spec, _reduce_spec)
copyreg.pickle(Quant, _reduce_quant)
