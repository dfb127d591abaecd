"""Matches a call's arguments with a model's inputs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from vkops._dtypes import QUANTIZED_DTYPES, is_float, is_long, narrowed
from vkops._errors import ArgumentError, DTypeError, QuantError, ShapeError
from vkops._model.graph import Slot
from vkops._model.operators import Value
from vkops._ops.host_data import host_array
from vkops._tensor import Tensor, TensorLike


def bound(
    names: Sequence[str], unused: Collection[str], arrays: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, TensorLike]:
    """The arguments by their inputs' names. Those for `unused` inputs may be left out."""
    if len(arrays) == 1 and isinstance(arrays[0], Mapping) and not named:
        named, arrays = arrays[0], []
    found = dict(zip(names, arrays, strict=False))
    for name in named:
        if name in found:
            raise ArgumentError(f"input {name!r} is given both by position and by name")
        if name not in names:
            raise ArgumentError(f"the model has no input {name!r}; it has {list(names)}")
    found |= named
    missing = [name for name in names if name not in found and name not in unused]
    if missing or len(arrays) > len(names):
        raise ArgumentError(
            f"the model takes one argument for each of its inputs, {list(names)}, but got "
            f"{len(arrays) + len(named)}" + (f", without {missing[0]!r}" if named else "")
        )
    return found


def declared(given: TensorLike, name: str, slot: Slot) -> Value:
    """An argument as the tensor that the file declares, or as an array of its dtype."""
    x, spec = given if isinstance(given, Tensor) else _array(given, slot), slot.spec
    if is_long(spec.dtype) and x.dtype == narrowed(spec.dtype):
        x = x.astype(spec.dtype)
    if x.dtype != spec.dtype:
        real = is_float(x.dtype) and spec.quant is not None and spec.dtype in QUANTIZED_DTYPES
        cure = f"vk.quantize(x, {spec.quant}, '{spec.dtype}')" if real else "astype"
        raise DTypeError(f"input {name!r} is {spec.dtype}, not {x.dtype}; convert it with {cure}")
    if x.ndim != spec.ndim and not slot.any_rank:
        cure = "; add the batch axis with x[None]" if x.ndim == spec.ndim - 1 else ""
        raise ShapeError(f"input {name!r} has a shape like {spec.shape}, not {x.shape}{cure}")
    if not isinstance(x, Tensor) or x.quant == spec.quant:
        return x
    if x.quant is not None:
        cure = "pass its .stored" if spec.quant is None else "convert it with vk.requantize"
        raise QuantError(
            f"input {name!r} has {spec.quant or 'no quantization'}, not {x.quant}; {cure}"
        )
    return x.with_quant(spec.quant)


def _array(value: Any, slot: Slot) -> Value:
    if isinstance(value, np.ndarray) and value.dtype == slot.spec.dtype:
        return host_array(value, value.dtype)
    array = host_array(value, keeps_long=is_long(slot.spec.dtype))
    # Python's numbers have no dtype of their own, so they take the input's where they fit.
    follows = not is_float(array.dtype) or is_float(slot.spec.dtype)
    if follows and isinstance(value, list | tuple | int | float):
        return host_array(value, slot.spec.dtype)
    return array
