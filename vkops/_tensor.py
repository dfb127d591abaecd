"""The Tensor class."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any, Literal, NoReturn, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vkops import _registry as ops
from vkops._arguments import (
    ARGUMENT_HINTS,
    Axes,
    Overflow,
    Shape,
    ShapeLike,
    choice,
    integer,
    is_array,
)
from vkops._dtypes import BFLOAT16, Array, DType, is_integer
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._flat import Flat
from vkops._quant import Quant
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._storage import Layout, Storage, Version
from vkops._tracing import tracing

_REPR_ELEMENTS = 2**20  # printing a larger tensor would read it all back for six values a row
DLPACK_HOST = (1, 0)  # where an exported copy is
_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

# Of a quantized number in a list, NumPy takes the dtype from `__array__`, and then, while it still
# holds that array, the value from `__int__`. These are such arrays, by their tensors' ids.
_exported: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()


def readable(x: Tensor) -> Tensor:
    """What the host reads for `x`. It has values only if a device owns it."""
    context = tracing()
    return x if context is None else context.source(x)


def _operator(op: str) -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Any:
        if type(other) is not Tensor and _answers(other):
            return NotImplemented
        return getattr(ops, op)(self, other)

    return method


def _in_place(op: str) -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Any:
        if self._is_scalar or _answers(other):
            return NotImplemented  # Python then makes a new one
        return ops._in_place(self, op, other)

    return method


def _answers(other: object) -> bool:
    """Whether it has NumPy's sign for "leave operators to me"."""
    return getattr(other, "__array_ufunc__", True) is None


def _repeats(count: Tensor, other: object) -> bool:
    """Whether `other * count` is for Python to do, as in `[0] * n`."""
    is_count = count._is_scalar and is_integer(count.dtype) and count.quant is None
    return type(other) is str or (is_count and isinstance(other, list | tuple))


def _reflected(op: str) -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Any:
        return getattr(ops, op)(other, self)

    return method


def _equality(op: str) -> Callable[[Tensor, Any], Tensor]:
    compare = _operator(op)

    def method(self: Tensor, other: Any) -> Any:
        # Python then decides `t == None` and `t != "text"` by identity.
        return compare(self, other) if _is_data(other) else NotImplemented

    return method


def _is_data(value: Any) -> bool:
    is_text = isinstance(value, str | bytes)
    return not is_text and (is_array(value) or isinstance(value, Number | Sequence))


def _not_row_major(order: object) -> DTypeError:
    return DTypeError(f"order must be 'C', not {order!r}; {ARGUMENT_HINTS['order']}")


@final
class Tensor:
    """An array on a device. Make one with `vk.asarray`.

    As in NumPy, slices and transposes are views, and `+=` works in place. Ops return at once, and
    `numpy`, `item` and `tolist` wait for them.

    >>> x = vk.asarray([[1, 2], [3, 4]])
    >>> (x[0] + x.sum(axis=1)).tolist()
    [4, 9]
    """

    # None may be named _data or _mask, which numpy.ma reads from any object.
    __slots__ = ("__weakref__", "_derived", "_layout", "_spec", "_storage")

    _spec: Spec
    _storage: Storage
    _layout: Layout | None
    # Other forms of the values that kernels read, such as packed weights.
    _derived: tuple[Version, dict[Hashable, Any]] | None

    def __new__(cls, shape: ShapeLike, dtype: DTypeLike = float) -> Tensor:
        """NumPy's `ndarray(shape)`, which is `vk.empty`."""
        made: Tensor = ops.empty(shape, dtype)
        return made

    @staticmethod
    def _of(spec: Spec, storage: Storage, layout: Layout | None = None) -> Tensor:
        x = object.__new__(Tensor)  # native/eager.cpp fills the same slots
        x._spec, x._storage, x._layout, x._derived = spec, storage, layout, None
        return x

    @property
    def _is_scalar(self) -> bool:
        return self._layout is None and not self._spec.ndim

    @property
    def spec(self) -> Spec:
        """The shape, dtype and quantization together."""
        return self._spec

    @property
    def shape(self) -> Shape:
        """The size of each axis. Assigning to it reshapes this tensor, if that takes no copy."""
        return self._spec.shape

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        if tracing() or self._is_scalar:
            raise ArgumentError("a scalar or a traced tensor keeps its shape; use reshape")
        view = ops.reshape(self, shape, copy=False)
        self._spec, self._layout, self._derived = view._spec, view._layout, None
        self._storage.outdate_shapes()

    @property
    def dtype(self) -> DType:
        """The type of the elements, as a NumPy dtype."""
        return self._spec.dtype

    @property
    def quant(self) -> Quant | None:
        """What the stored integers stand for, or None for a plain tensor."""
        return self._spec.quant

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._spec.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._spec.size

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return self._spec.nbytes

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._spec.dtype.itemsize

    @property
    def device(self) -> Device:
        """The device that holds the elements, and runs the ops on them."""
        owner = self._storage.owner
        device = owner if isinstance(owner, Device) else owner.device
        if device is None:
            raise ArgumentError("a tensor has no device inside vk.validate")
        return device

    @property
    def T(self) -> Tensor:  # noqa: N802
        """The tensor with its axes reversed."""
        return ops.transpose(self)

    @property
    def mT(self) -> Tensor:  # noqa: N802
        """The tensor with its last two axes exchanged."""
        return ops.matrix_transpose(self)

    @property
    def flat(self) -> Flat:
        """The elements as a vector, row by row, to index, to loop over or to assign to."""
        return Flat(self)

    @flat.setter
    def flat(self, value: TensorLike) -> None:
        self.flat[:] = value

    @property
    def real(self) -> Tensor:
        """A view of the real parts."""
        return ops.real(self)

    @real.setter
    def real(self, value: TensorLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Tensor:
        """A view of the imaginary parts. Those of a real tensor are zeros, and read-only."""
        return ops.imag(self)

    @imag.setter
    def imag(self, value: TensorLike) -> None:
        self.imag[...] = value

    @property
    def stored(self) -> Tensor:
        """A view of the stored integers, as a plain tensor."""
        return self.with_quant(None)

    def with_quant(self, quant: Quant | None) -> Tensor:
        """A view of the same integers, declared to have the quantization `quant`.

        >>> vk.dequantize(vk.asarray([2, 4], "int8").with_quant(vk.Quant(0.5))).tolist()
        [1.0, 2.0]
        """
        return ops._interop.with_quant(self, quant)

    def numpy(self) -> Array:
        """Wait for the values and return them in a new array; if quantized, the stored integers."""
        x = readable(self)
        if not isinstance(owner := x._storage.owner, Device):
            raise owner.no_values()
        offset = 0
        if x._layout is not None:
            x, offset = ops._interop.in_one_run(x)
        return owner._backend.download(readable(x)._storage.memory, x._spec, offset)

    get = to_numpy = numpy  # as CuPy, pandas and matplotlib call it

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

    def tobytes(self) -> bytes:
        """The bytes of `numpy()`, row by row."""
        return self.numpy().tobytes()

    def astype(self, dtype: DTypeLike, *, overflow: Overflow = "wrap", copy: bool = True) -> Tensor:
        """The values in another dtype; see `vk.astype`."""
        return ops.astype(self, dtype, overflow=overflow, copy=copy)

    def view(self, dtype: DTypeLike) -> Tensor:
        """A view of the same bits as `dtype`. Another width changes the last axis.

        >>> vk.asarray([1.0], "float32").view("uint8").tolist()
        [0, 0, 128, 63]
        """
        return ops._interop.view(self, dtype)

    def reshape(
        self, *shape: ShapeLike, order: Literal["C"] = "C", copy: bool | None = None
    ) -> Tensor:
        """The same elements in another shape; see `vk.reshape`."""
        if order != "C":
            raise _not_row_major(order)
        sizes: Any = shape[0] if len(shape) == 1 else shape
        return ops.reshape(self, sizes) if copy is None else ops.reshape(self, sizes, copy=copy)

    def ravel(self, order: Literal["C"] = "C") -> Tensor:
        """The elements as a vector; see `vk.ravel`."""
        if order != "C":
            raise _not_row_major(order)
        return ops.ravel(self)

    def flatten(self, order: Literal["C"] = "C") -> Tensor:
        """A copy of the elements, as a vector."""
        return self.ravel(order).__copy__()

    def squeeze(self, axis: Axes = None) -> Tensor:
        """Without its axes of size 1; see `vk.squeeze`."""
        return ops.squeeze(self, axis)

    def transpose(self, *axes: Axes) -> Tensor:
        """With its axes in this order, or reversed; see `vk.transpose`."""
        order: Any = axes[0] if len(axes) == 1 else axes or None
        return ops.transpose(self, order)

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """With two axes exchanged; see `vk.swapaxes`."""
        return ops.swapaxes(self, axis1, axis2)

    def take(
        self, indices: TensorLike, axis: int | None = None, *more: Any, **options: Any
    ) -> Tensor:
        """The slices at `indices`; see `vk.take`."""
        return ops.take(self, indices, axis, *more, **options)

    def repeat(self, repeats: TensorLike, axis: int | None = None) -> Tensor:
        """Each slice several times in a row; see `vk.repeat`."""
        return ops.repeat(self, repeats, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """The diagonal of two axes; see `vk.diagonal`."""
        return ops.diagonal(self, offset, axis1, axis2)

    def trace(
        self,
        offset: int = 0,
        axis1: int = 0,
        axis2: int = 1,
        dtype: DTypeLike | None = None,
        *more: Any,
        **options: Any,
    ) -> Tensor:
        """The sum of a diagonal; see `vk.trace`."""
        return ops.trace(self, offset, axis1, axis2, dtype, *more, **options)

    def dot(self, other: TensorLike, *more: Any, **options: Any) -> Tensor:
        """The dot product; see `vk.dot`."""
        return ops.dot(self, other, *more, **options)

    def conj(self) -> Tensor:
        """The complex conjugates; see `vk.conj`."""
        return ops.conj(self)

    conjugate = conj

    def compress(self, condition: TensorLike, axis: int | None = None) -> Tensor:
        """The slices where `condition` holds; see `vk.compress`."""
        return ops.compress(condition, self, axis)

    def fill(self, value: TensorLike) -> None:
        """Assign `value` to every element."""
        ops._interop.setitem(self, ..., value)

    def copy(self) -> Tensor:
        """The same values in memory of their own; see `vk.copy`."""
        return self.__copy__() if self._is_scalar else ops.copy(self)

    def clip(
        self,
        min: TensorLike | None = None,
        max: TensorLike | None = None,
        *more: Any,
        **options: Any,
    ) -> Tensor:
        """The values kept between two bounds; see `vk.clip`."""
        return ops.clip(self, min, max, *more, **options)

    def round(self, decimals: int = 0, *more: Any, **options: Any) -> Tensor:
        """The values rounded, ties to even; see `vk.round`."""
        return ops.round(self, decimals, *more, **options)

    def sum(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *more: Any, **options: Any
    ) -> Tensor:
        """The sum over some axes, or over all; see `vk.sum`."""
        return ops.sum(self, axis, dtype, *more, **options)

    def mean(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *more: Any, **options: Any
    ) -> Tensor:
        """The mean over some axes, or over all; see `vk.mean`."""
        return ops.mean(self, axis, dtype, *more, **options)

    def prod(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *more: Any, **options: Any
    ) -> Tensor:
        """The product over some axes, or over all; see `vk.prod`."""
        return ops.prod(self, axis, dtype, *more, **options)

    def var(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *more: Any, **options: Any
    ) -> Tensor:
        """The variance over some axes, or over all; see `vk.var`."""
        return ops.var(self, axis, dtype, *more, **options)

    def std(
        self, axis: Axes = None, dtype: DTypeLike | None = None, *more: Any, **options: Any
    ) -> Tensor:
        """The standard deviation over some axes, or over all; see `vk.std`."""
        return ops.std(self, axis, dtype, *more, **options)

    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike | None = None, *more: Any, **options: Any
    ) -> Tensor:
        """The running sum; see `vk.cumsum`."""
        return ops.cumsum(self, axis, dtype, *more, **options)

    def cumprod(
        self, axis: int | None = None, dtype: DTypeLike | None = None, *more: Any, **options: Any
    ) -> Tensor:
        """The running product; see `vk.cumprod`."""
        return ops.cumprod(self, axis, dtype, *more, **options)

    def nonzero(self) -> tuple[Tensor, ...]:
        """The coordinates of the elements that are not zero; see `vk.nonzero`."""
        return ops.nonzero(self)

    def sort(self, axis: int = -1, kind: Any = None, *, stable: bool | None = True) -> None:
        """Assign to it its elements in order along `axis`; see `vk.sort`."""
        self[...] = ops.sort(self, integer("axis", axis), kind, stable=stable)

    def argsort(
        self, axis: int | None = -1, kind: Any = None, *, stable: bool | None = True
    ) -> Tensor:
        """The indices that would sort it; see `vk.argsort`."""
        return ops.argsort(self, axis, kind, stable=stable)

    def searchsorted(
        self,
        values: TensorLike,
        side: Literal["left", "right"] = "left",
        sorter: TensorLike | None = None,
    ) -> Tensor:
        """Where `values` would go into this sorted vector; see `vk.searchsorted`."""
        return ops.searchsorted(self, values, side, sorter)

    def max(self, axis: Axes = None, *more: Any, **options: Any) -> Tensor:
        """The largest values; see `vk.max`."""
        return ops.max(self, axis, *more, **options)

    def min(self, axis: Axes = None, *more: Any, **options: Any) -> Tensor:
        """The smallest values; see `vk.min`."""
        return ops.min(self, axis, *more, **options)

    def any(self, axis: Axes = None, *more: Any, **options: Any) -> Tensor:
        """Whether any value is nonzero; see `vk.any`."""
        return ops.any(self, axis, *more, **options)

    def all(self, axis: Axes = None, *more: Any, **options: Any) -> Tensor:
        """Whether every value is nonzero; see `vk.all`."""
        return ops.all(self, axis, *more, **options)

    def argmax(self, axis: int | None = None, *more: Any, **options: Any) -> Tensor:
        """The index of the first largest value; see `vk.argmax`."""
        return ops.argmax(self, axis, *more, **options)

    def argmin(self, axis: int | None = None, *more: Any, **options: Any) -> Tensor:
        """The index of the first smallest value; see `vk.argmin`."""
        return ops.argmin(self, axis, *more, **options)

    def to_device(self, device: Device, *, stream: None = None) -> Tensor:
        """This tensor on `device`. Between two devices, the bytes pass through the host."""
        if stream is not None:
            raise ArgumentError("a device keeps its own work in order; leave stream out")
        return ops.asarray(self, device=device)

    def _real_item(self) -> Any:
        return (self if self.quant is None else ops.dequantize(self)).item()

    def __bool__(self) -> bool:
        return bool(self._real_item())

    def __int__(self) -> int:
        if self.quant is not None and id(self) in _exported:
            raise DTypeError(
                "NumPy would mix up the stored and the real values of quantized tensors in a list; "
                "join them with vk.stack, or pass each one's .stored or its float()"
            )
        return int(self._real_item())

    def __float__(self) -> float:
        return float(self._real_item())

    def __complex__(self) -> complex:
        return complex(self._real_item())

    def __index__(self) -> int:
        # Rank 0 only, as in NumPy: `array[t]` would otherwise lose an axis when t has one element.
        if self.ndim or not is_integer(self.dtype) or self.quant is not None:
            raise DTypeError(
                f"only a plain integer of rank 0 is an index, not {self._spec}; use int()"
            )
        return int(self.item())

    def __format__(self, format_spec: str) -> str:
        return format(self._real_item(), format_spec) if format_spec else str(self)

    def __str__(self) -> str:
        if self.ndim or not isinstance(readable(self)._storage.owner, Device):
            return repr(self)
        return str((self if self.quant is None else ops.dequantize(self)).numpy()[()])

    def __hash__(self) -> int:
        if not self._is_scalar:
            raise DTypeError("a tensor can change, so it is unhashable; use tobytes(), or its id()")
        value = self._real_item()
        return hash(value) if value == value else 0  # each NaN has a hash of its own

    def __len__(self) -> int:
        if not self.ndim:
            raise DTypeError("a rank-0 tensor has no length; read it with item()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return _is_data(value) and bool(ops.any(self == value))

    def __getitem__(self, index: Any) -> Tensor:
        return ops._interop.getitem(self, index)

    def __setitem__(self, index: Any, value: TensorLike) -> None:
        ops._interop.setitem(self, index, value)

    def __delitem__(self, index: object) -> NoReturn:
        raise DTypeError("a tensor's shape cannot change; index the elements to keep")

    def __repr__(self) -> str:
        fields = [f"shape={self.shape}", f"dtype={self.dtype}"]
        if self.quant is not None:
            fields.append(f"quant={self.quant}")
        if isinstance(owner := readable(self)._storage.owner, Device):
            fields.append(f"device={owner.name!r}")
            if self.size <= _REPR_ELEMENTS:
                fields.insert(0, np.array2string(self.numpy(), separator=", ", prefix="Tensor("))
        return f"Tensor({', '.join(fields)})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ArgumentError("a tensor is on a device, so an array of it is always a copy")
        array = np.asarray(self.numpy(), dtype)
        if self.quant is not None and not self.ndim:
            _exported[id(self)] = array
            weakref.finalize(self, _exported.pop, id(self), None)  # as the id will be reused
        return array

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        choice("api_version", api_version or _API_VERSIONS[-1], _API_VERSIONS)
        return sys.modules["vkops"]

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy is False:
            raise BufferError("a tensor is on a device, so an export of it is always a copy")
        if self.dtype == BFLOAT16:
            raise BufferError("bfloat16 cannot be exported; use astype, or view('uint16')")
        given = {"stream": stream, "max_version": max_version, "dl_device": dl_device}
        options: Any = {name: value for name, value in given.items() if value is not None}
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_HOST

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return ops._interop.call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        return ops._interop.call_function(self, func, types, args, kwargs)

    def __copy__(self) -> Tensor:
        return ops._interop.copy_on_write(self)

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.__copy__()

    def __pos__(self) -> Tensor:
        return ops.positive(self)

    def __neg__(self) -> Tensor:
        return ops.negative(self)

    def __abs__(self) -> Tensor:
        return ops.abs(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._real_item()) if ndigits is None else ops.round(self, ndigits)

    def __divmod__(self, other: TensorLike) -> tuple[Tensor, Tensor]:
        return ops.divmod(self, other)

    def __rdivmod__(self, other: TensorLike) -> tuple[Tensor, Tensor]:
        return ops.divmod(other, self)

    def __mul__(self, other: TensorLike) -> Tensor:
        if type(other) is not Tensor and (_repeats(self, other) or _answers(other)):
            return NotImplemented
        return ops.multiply(self, other)

    def __rmul__(self, other: TensorLike) -> Tensor:
        return NotImplemented if _repeats(self, other) else ops.multiply(other, self)

    def __invert__(self) -> Tensor:
        return ops.invert(self)

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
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
    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
    __ifloordiv__, __imod__ = _in_place("floor_divide"), _in_place("remainder")
    __ipow__, __imatmul__ = _in_place("power"), _in_place("matmul")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")
    __ixor__ = _in_place("bitwise_xor")
    __ilshift__, __irshift__ = _in_place("left_shift"), _in_place("right_shift")


TensorLike: TypeAlias = Tensor | ArrayLike
