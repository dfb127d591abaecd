"""The Tensor class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any, NoReturn, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

# Methods need the ops, and the ops need Tensor. This import closes that loop: its names are
# looked up only when a method runs.
import vkops
from vkops._arguments import Shape, ShapeLike
from vkops._dtypes import Array, DType
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._plan import Task
from vkops._quant import Quant
from vkops._runtime.device import Device
from vkops._spec import Spec

_Axes: TypeAlias = int | Sequence[int] | None

_REPR_ELEMENTS = 2**20  # printing a larger tensor would read it all back for six values a row


class Recorder(ABC):
    """Takes ops in a device's place, while `validate` checks or `compile` traces."""

    device: Device | None

    @abstractmethod
    def record(self, task: Task, operands: Sequence[Tensor]) -> Tensor:
        """A tensor without values that stands for the task's output."""


def _operator(op: str) -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Any:
        if getattr(other, "__array_ufunc__", True) is None:  # NumPy's sign for "let me answer"
            return NotImplemented
        return getattr(vkops, op)(self, other)

    return method


def _reflected(op: str) -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Any:
        return getattr(vkops, op)(other, self)

    return method


def _equality(op: str) -> Callable[[Tensor, Any], Tensor]:
    compare = _operator(op)

    def method(self: Tensor, other: Any) -> Any:
        # Python then settles `t == None` and `t != "text"` by identity.
        return compare(self, other) if _is_data(other) else NotImplemented

    return method


def _is_data(value: Any) -> bool:
    if isinstance(value, str | bytes | type):
        return False
    exported = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    return exported or isinstance(value, Number | Sequence)


@final
class Tensor:
    """A dense, row-major, immutable array on a device. Make one with `vk.asarray`."""

    __slots__ = ("__weakref__", "_data", "_derived", "_owner", "_spec")

    def __init__(self, spec: Spec, owner: Device | Recorder, data: Any) -> None:
        self._spec = spec
        self._owner = owner
        self._data = data  # a device's lease of memory, or whatever a recorder keeps
        self._derived: dict[Hashable, Any] | None = None

    @property
    def spec(self) -> Spec:
        """The shape, dtype and quantization together."""
        return self._spec

    @property
    def shape(self) -> Shape:
        return self._spec.shape

    @property
    def dtype(self) -> DType:
        return self._spec.dtype

    @property
    def quant(self) -> Quant | None:
        """What the stored integers stand for, or None for a plain tensor."""
        return self._spec.quant

    @property
    def ndim(self) -> int:
        return self._spec.ndim

    @property
    def size(self) -> int:
        return self._spec.size

    @property
    def nbytes(self) -> int:
        return self._spec.nbytes

    @property
    def device(self) -> Device:
        device = self._owner if isinstance(self._owner, Device) else self._owner.device
        if device is None:
            raise ArgumentError("a tensor has no device inside vk.validate")
        return device

    @property
    def T(self) -> Tensor:  # noqa: N802
        """The tensor with its axes reversed."""
        return vkops.transpose(self)

    @property
    def stored(self) -> Tensor:
        """The stored integers as a plain tensor, with no copy."""
        return self.with_quant(None)

    def with_quant(self, quant: Quant | None) -> Tensor:
        """The same integers, declared to have this quantization, with no copy."""
        return vkops._ops.core.with_quant(self, quant)

    def numpy(self) -> Array:
        """Wait for the values and return them in a new array; if quantized, the stored integers."""
        if not isinstance(self._owner, Device):
            raise ArgumentError(
                "a tensor has no values while vk.compile is tracing or vk.validate is checking; "
                "return it and read it afterwards, or choose with vk.where"
            )
        return self._owner._backend.download(self._data, self._spec)

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise ShapeError(
                f"a tensor of shape {self.shape} is not one value; reduce it, as with vk.any or "
                "vk.all, or read it with numpy()"
            )
        return self.numpy().item()

    def tolist(self) -> Any:
        """The values as nested lists."""
        return self.numpy().tolist()

    def astype(self, dtype: DTypeLike, *, overflow: str = "wrap") -> Tensor:
        """The values in another dtype; see `vk.astype`."""
        return vkops.astype(self, dtype, overflow=overflow)

    def reshape(self, *shape: ShapeLike) -> Tensor:
        """The same elements in another shape, with no copy; see `vk.reshape`."""
        sizes: Any = shape[0] if len(shape) == 1 else shape
        return vkops.reshape(self, sizes)

    def ravel(self) -> Tensor:
        """The elements as a vector, with no copy."""
        return vkops.reshape(self, -1)

    flatten = ravel

    def squeeze(self, axis: _Axes = None) -> Tensor:
        """Without its axes of size 1; see `vk.squeeze`."""
        return vkops.squeeze(self, axis)

    def transpose(self, *axes: _Axes) -> Tensor:
        """With its axes in this order, or reversed; see `vk.transpose`."""
        order: Any = axes[0] if len(axes) == 1 else axes or None
        return vkops.transpose(self, order)

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """With two axes exchanged; see `vk.swapaxes`."""
        return vkops.swapaxes(self, axis1, axis2)

    def copy(self) -> Tensor:
        """The same values in memory of their own; see `vk.copy`."""
        return vkops.copy(self)

    def clip(self, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
        """The values kept between two bounds; see `vk.clip`."""
        return vkops.clip(self, min, max)

    def round(self, decimals: int = 0) -> Tensor:
        """The values rounded, ties to even; see `vk.round`."""
        return vkops.round(self, decimals)

    def sum(
        self, axis: _Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> Tensor:
        """The sum over some axes, or over all; see `vk.sum`."""
        return vkops.sum(self, axis, dtype, keepdims=keepdims)

    def mean(
        self, axis: _Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> Tensor:
        """The mean over some axes, or over all; see `vk.mean`."""
        return vkops.mean(self, axis, dtype, keepdims=keepdims)

    def max(self, axis: _Axes = None, *, keepdims: bool = False) -> Tensor:
        """The largest values; see `vk.max`."""
        return vkops.max(self, axis, keepdims=keepdims)

    def min(self, axis: _Axes = None, *, keepdims: bool = False) -> Tensor:
        """The smallest values; see `vk.min`."""
        return vkops.min(self, axis, keepdims=keepdims)

    def any(self, axis: _Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether any value is nonzero; see `vk.any`."""
        return vkops.any(self, axis, keepdims=keepdims)

    def all(self, axis: _Axes = None, *, keepdims: bool = False) -> Tensor:
        """Whether every value is nonzero; see `vk.all`."""
        return vkops.all(self, axis, keepdims=keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """The index of the first largest value; see `vk.argmax`."""
        return vkops.argmax(self, axis, keepdims=keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        """The index of the first smallest value; see `vk.argmin`."""
        return vkops.argmin(self, axis, keepdims=keepdims)

    def to_device(self, device: Device) -> Tensor:
        """This tensor on `device`. Between two devices, the bytes pass through the host."""
        return vkops.asarray(self, device=device)

    def _real_item(self) -> Any:
        return (self if self.quant is None else vkops.dequantize(self)).item()

    def __bool__(self) -> bool:
        return bool(self._real_item())

    def __int__(self) -> int:
        return int(self._real_item())

    def __float__(self) -> float:
        return float(self._real_item())

    def __index__(self) -> int:
        # Rank 0 only, as in NumPy: `array[t]` would otherwise lose an axis when t has one element.
        if self.ndim or self.dtype.kind not in "iu" or self.quant is not None:
            raise DTypeError(
                f"only a plain integer of rank 0 is an index, not {self._spec}; use int()"
            )
        return int(self.item())

    def __format__(self, format_spec: str) -> str:
        return format(self._real_item(), format_spec) if format_spec else repr(self)

    def __len__(self) -> int:
        if not self.ndim:
            raise DTypeError("a rank-0 tensor has no length; read it with item()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return _is_data(value) and bool(vkops.any(self == value))

    def __getitem__(self, index: Any) -> Tensor:
        return vkops._interop.getitem(self, index)

    def __setitem__(self, index: object, value: object = None) -> NoReturn:
        raise DTypeError("tensors are immutable; build a new one with vk.where or vk.concatenate")

    __delitem__ = __setitem__

    def __repr__(self) -> str:
        fields = [f"shape={self.shape}", f"dtype={self.dtype}"]
        if self.quant is not None:
            fields.append(f"quant={self.quant}")
        if isinstance(self._owner, Device):
            fields.append(f"device={self._owner.name!r}")
            if self.size <= _REPR_ELEMENTS:
                fields.insert(0, np.array2string(self.numpy(), separator=", ", prefix="Tensor("))
        return f"Tensor({', '.join(fields)})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ArgumentError("a tensor is on a device, so an array of it is always a copy")
        return np.asarray(self.numpy(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return vkops._interop.call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        return vkops._interop.call_function(self, func, types, args, kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return vkops._pickling.reduce_tensor(self)

    def __copy__(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: object) -> Tensor:
        return self  # immutable, so a copy could never differ

    def __pos__(self) -> Tensor:
        return self

    def __neg__(self) -> Tensor:
        return vkops.negative(self)

    def __abs__(self) -> Tensor:
        return vkops.abs(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._real_item()) if ndigits is None else vkops.round(self, ndigits)

    def __divmod__(self, other: TensorLike) -> tuple[Tensor, Tensor]:
        return vkops.floor_divide(self, other), vkops.remainder(self, other)

    def __invert__(self) -> Tensor:
        return vkops.invert(self)

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _operator("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _operator("power"), _reflected("power")
    __matmul__, __rmatmul__ = _operator("matmul"), _reflected("matmul")
    __and__, __rand__ = _operator("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _operator("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _operator("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _operator("left_shift"), _reflected("left_shift")
    __rshift__, __rrshift__ = _operator("right_shift"), _reflected("right_shift")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _equality("equal"), _equality("not_equal")  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]


TensorLike: TypeAlias = Tensor | ArrayLike
