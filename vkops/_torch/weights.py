"""Tells whether a module's weights have changed, by whatever way they were written."""

import contextlib
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch
import xxhash

from vkops._dtypes import BFLOAT16, Array


def array_of(tensor: Any) -> Array:
    """It shares the tensor's memory. `numpy()` would forbid resizing that, for good."""
    if tensor.dtype == torch.bfloat16:
        return array_of(tensor.detach().view(torch.int16)).view(BFLOAT16)
    return np.from_dlpack(tensor.detach().resolve_neg())


class Weights:
    """`gone` is called when one of them is freed."""

    def __init__(self, tensors: Sequence[Any], gone: Callable[[Any], object]) -> None:
        self._alive = [weakref.ref(each, gone) for each in tensors]
        self._digests: list[Hashable] = [None] * len(tensors)
        self._watched: list[Hashable] = [None] * len(tensors)

    def have_changed(self, tensors: Sequence[Any]) -> bool:
        """Since the last time that it was asked."""
        has_changed = False
        for at, each in enumerate(tensors):
            if self._watched[at] != _version(each):
                digest = xxhash.xxh3_128_digest(array_of(each).ravel().view(np.uint8).data)
                has_changed |= digest != self._digests[at]
                self._digests[at], self._watched[at] = digest, None
        return has_changed

    def watch(self, tensors: Sequence[Any]) -> None:
        """PyTorch counts no write through `.data`, but any write ends a copy on write.

        Memory that NumPy or a file shares cannot be watched, so it is read at every call.
        """
        for at, each in enumerate(tensors):
            if self._watched[at] is None and each.untyped_storage().resizable():
                with contextlib.suppress(RuntimeError):
                    self._watched[at] = _watched(each)


# The last watch of each storage. A new one may follow a write that its other watchers missed.
_watches: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()


def _watched(tensor: Any) -> Hashable:
    if not torch._C._is_cow_tensor(tensor) or tensor.untyped_storage() not in _watches:
        tensor.detach()._lazy_clone()  # which is dropped, so that a write copies nothing
        _watches[tensor.untyped_storage()] = object()
    return _version(tensor)


def _version(tensor: Any) -> Hashable:
    is_untouched = torch._C._is_cow_tensor(tensor)
    return is_untouched and (_watches.get(tensor.untyped_storage()), tensor.storage_offset())
