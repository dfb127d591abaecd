"""`x.flat`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from numpy.lib.mixins import NDArrayOperatorsMixin

from vkops import _registry as ops
from vkops._dtypes import Array

if TYPE_CHECKING:
    from vkops._registry import Tensor


class Flat(NDArrayOperatorsMixin):
    """The elements of a tensor as a vector, row by row, to read or to assign to."""

    def __init__(self, base: Tensor) -> None:
        self.base = base

    def __getitem__(self, index: Any) -> Tensor:
        return self.base.reshape(-1)[index].__copy__()

    def __setitem__(self, index: Any, value: Any) -> None:
        ops._interop.set_flat(self.base, index, value)

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Tensor]:
        line = self.base.reshape(-1)
        is_view = line._storage is self.base._storage
        return iter(line) if is_view else map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.base.ravel().__array__(dtype, copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        operands = (x[:] if type(x) is Flat else x for x in args)
        if (out := kwargs.pop("out", (None,))[0]) is not self:
            return getattr(ufunc, method)(*operands, out=out, **kwargs)
        self[:] = getattr(ufunc, method)(*operands, out=self[:], **kwargs)
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("base", "fill", "sort"):
            raise AttributeError(f"flat has no attribute {name!r}")
        return getattr(self[:], name)
