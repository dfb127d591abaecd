"""Tensors to and from the host, and NumPy's files."""

from __future__ import annotations

from os import PathLike
from typing import IO, Any, TypeAlias

import numpy as np

from vkops._dtypes import Array
from vkops._errors import DTypeError
from vkops._ops.creation.from_data import asarray
from vkops._ops.decorators import array_op
from vkops._runtime.device import Device
from vkops._tensor import TensorLike

File: TypeAlias = str | PathLike[str] | IO[bytes]


@array_op
def asnumpy(x: TensorLike) -> Array:
    """`x.numpy()`, as CuPy calls it. It takes host data too."""
    return np.asarray(x)


def _whole(x: TensorLike) -> Array:
    """The values, if a file can hold all that they mean."""
    if getattr(x, "quant", None) or (array := np.asarray(x)).dtype.kind == "V":
        raise DTypeError("a .npy file holds no quantization, bfloat16 or 4 bits; use pickle")
    return array


@array_op
def save(file: File, arr: TensorLike) -> None:
    """Write a .npy file, as `np.save` does. It adds that ending to a name without it."""
    np.save(file, _whole(arr), allow_pickle=False)


def savez(file: File, *arrays: TensorLike, **named: TensorLike) -> None:
    """Write several tensors to a .npz file, as `np.savez` does."""
    values: dict[str, Any] = {name: _whole(x) for name, x in named.items()}
    np.savez(file, *map(_whole, arrays), **values)


@array_op
def load(file: File, *, device: Device | None = None) -> Any:
    """The tensor in a .npy file, or a dict of those in a .npz file, on `device` or the default one.

    >>> import io
    >>> file = io.BytesIO()
    >>> vk.save(file, vk.arange(3))
    >>> vk.load(io.BytesIO(file.getvalue())).tolist()
    [0, 1, 2]
    """
    found = np.load(file, allow_pickle=False)
    if isinstance(found, np.ndarray):
        return asarray(found, device=device)
    with found:
        return {name: asarray(array, device=device) for name, array in found.items()}
