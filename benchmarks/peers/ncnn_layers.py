"""vkops ops as ncnn layers. The numbers are the parameter ids of ncnn's .param format."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.peers import require
from benchmarks.series import Value
from vkops._dtypes import Array

_BINARY = {"add": 0, "subtract": 1, "multiply": 2, "divide": 3, "maximum": 4, "minimum": 5}
_UNARY = {"abs": 0, "negative": 1, "square": 4, "sqrt": 5, "exp": 7, "log": 8, "sin": 9, "tanh": 16}
_REDUCTIONS = {"sum": 0, "mean": 3, "max": 4, "min": 5}
_PERMUTATIONS = {(1, 0): 1, (0, 2, 1, 3): 2, (0, 2, 3, 1): 3, (0, 3, 1, 2): 4}
_SAME_PADDING = -233
_FLOAT32_TAG = bytes(4)  # before weights in a .bin file


def _unchanged(array: Array) -> Array:
    return array


@dataclass(frozen=True)
class Layer:
    """ncnn's images are channels-first, so `arrange` and `restore` convert them, untimed."""

    kind: str
    operands: Sequence[Value]
    parameters: Mapping[int, Any] = field(default_factory=dict)
    weights: bytes = b""
    arrange: Callable[[Array], Array] = _unchanged
    restore: Callable[[Array], Array] = _unchanged
    batched: bool = False  # whether the operands' first axis is ncnn's batch

    @property
    def keeps_order(self) -> bool:
        """Whether it can follow another layer with nothing rearranged between them."""
        return self.arrange in (_unchanged, _in_rows)


def _in_rows(x: Array) -> Array:
    """ncnn is several times faster on a matrix than on a vector of as many elements."""
    return x.reshape(math.gcd(x.size, 1024), -1) if x.ndim == 1 else x


def _channels_first(x: Array) -> Array:
    return x.transpose(0, 3, 1, 2)


def _channels_last(x: Array) -> Array:
    return x.transpose(0, 2, 3, 1)


def _on_planes(kind: str, x: Value, parameters: Mapping[int, Any]) -> Layer:
    """For a layer that treats all channels alike, so that the batch can pass as more channels."""
    batch, height, width, _ = x.spec.shape
    return Layer(
        kind,
        [x],
        parameters,
        arrange=lambda images: _channels_first(images).reshape(-1, height, width),
        restore=lambda planes: _channels_last(planes.reshape(batch, -1, *planes.shape[1:])),
    )


class Layers:
    """An attribute with a vkops op's name gives that op's layer."""

    def __init__(self, inputs: Sequence[Array]) -> None:
        self._inputs = inputs
        for table, make in ((_BINARY, self._binary), (_UNARY, self._unary)):
            for op, code in table.items():
                setattr(self, op, functools.partial(make, code))
        for op, code in _REDUCTIONS.items():
            setattr(self, op, functools.partial(self._reduction, code))

    def _binary(self, code: int, a: Value, b: Value | float) -> Layer:
        require(isinstance(a, Value), "a scalar on the left")
        if not isinstance(b, Value):
            return Layer("BinaryOp", [a], {0: code, 1: 1, 2: float(b)}, arrange=_in_rows)
        if a.spec.ndim == b.spec.ndim:
            return Layer("BinaryOp", [a, b], {0: code}, arrange=_in_rows)
        rank = max(a.spec.ndim, b.spec.ndim)  # ncnn would align the shorter shape on the left
        return Layer("BinaryOp", [a, b], {0: code}, arrange=lambda x: np.array(x, ndmin=rank))

    def _unary(self, code: int, x: Value) -> Layer:
        return Layer("UnaryOp", [x], {0: code}, arrange=_in_rows)

    def _reduction(self, code: int, x: Value, axis: int | None = None) -> Layer:
        axes = {1: 1} if axis is None else {1: 0, -23303: f"1,{axis % x.spec.ndim}", 5: 1}
        return Layer("Reduction", [x], {0: code, **axes})

    def relu(self, x: Value) -> Layer:
        return Layer("ReLU", [x], arrange=_in_rows)

    def sigmoid(self, x: Value) -> Layer:
        return Layer("Sigmoid", [x], arrange=_in_rows)

    def gelu(self, x: Value) -> Layer:
        return Layer("GELU", [x], arrange=_in_rows)

    def softmax(self, x: Value, axis: int = -1) -> Layer:
        return Layer("Softmax", [x], {0: axis % x.spec.ndim, 1: 1})

    def transpose(self, x: Value, axes: Sequence[int] = (1, 0)) -> Layer:
        require(tuple(axes) in _PERMUTATIONS, f"transpose by {axes}")
        return Layer("Permute", [x], {0: _PERMUTATIONS[tuple(axes)]})

    def concatenate(self, parts: Sequence[Value], axis: int = 0) -> Layer:
        return Layer("Concat", parts, {0: axis})

    def pad(self, x: Value, pad_width: Any) -> Layer:
        batch, rows, columns, channels = pad_width
        require(not any((*batch, *channels)), "padding of the batch or the channels")
        return _on_planes("Padding", x, dict(enumerate((*rows, *columns))))

    def depth_to_space(self, x: Value, block: int) -> Layer:
        n, h, w, _ = x.spec.shape
        return Layer(
            "PixelShuffle",
            [x],
            {0: block},
            arrange=lambda a: a.reshape(n, h * w, block**2, -1).swapaxes(1, 3).reshape(-1, h, w),
            restore=lambda a: _channels_last(a.reshape(n, -1, h * block, w * block)),
        )

    def space_to_depth(self, x: Value, block: int) -> Layer:
        n, h, w, c = x.spec.shape
        return Layer(
            "Reorg",
            [x],
            {0: block},
            arrange=lambda a: _channels_first(a).reshape(-1, h, w),
            restore=lambda a: a.reshape(n, c, block**2, -1).swapaxes(1, 3),
        )

    def max_pool2d(self, x: Value, size: int, stride: int = 0, padding: str = "valid") -> Layer:
        mode = {"valid": 1, "same": 2}[padding]
        return _on_planes("Pooling", x, {0: 0, 1: size, 2: stride or size, 5: mode})

    def resize(self, x: Value, size: int) -> Layer:
        return _on_planes("Interp", x, {0: 2, 3: size, 4: size})

    def matmul(self, a: Value, b: Value) -> Layer:
        ranks = a.spec.ndim, b.spec.ndim
        if ranks == (2, 1):  # with a vector, ncnn's own kernel wants the matrix as weights
            return self._inner_product(b, a, None, (0, 1))
        if ranks == (1, 2):
            return self._inner_product(a, b, None, (1, 0))
        require(ranks == (2, 2), "batched products")
        return Layer("Gemm", [a, b])

    def linear(self, x: Value, w: Value, bias: Value | None = None) -> Layer:
        return self._inner_product(x, w, bias, (0, 1))

    def _inner_product(self, x: Value, w: Value, bias: Value | None, axes: Sequence[int]) -> Layer:
        parameters = {0: w.spec.shape[axes[0]], 1: int(bias is not None), 2: w.spec.size}
        return Layer("InnerProduct", [x], parameters, self._weights(w, bias, axes))

    def conv2d(
        self, x: Value, w: Value, bias: Value | None = None, stride: int = 1, padding: Any = "valid"
    ) -> Layer:
        return self._convolution(x, w, bias, stride, padding, (0, 3, 1, 2))

    def depthwise_conv2d(
        self, x: Value, w: Value, bias: Value | None = None, stride: int = 1, padding: Any = "valid"
    ) -> Layer:
        return self._convolution(x, w, bias, stride, padding, (3, 0, 1, 2))

    def _convolution(
        self, x: Value, w: Value, bias: Value | None, stride: int, padding: Any, axes: Sequence[int]
    ) -> Layer:
        outputs, depth, height, width = (w.spec.shape[axis] for axis in axes)
        border = {"valid": 0, "same": _SAME_PADDING}.get(padding, padding)
        parameters = {0: outputs, 1: width, 11: height, 3: stride, 4: border}
        groups = x.spec.shape[3] // depth
        parameters |= {5: int(bias is not None), 6: w.spec.size, 7: groups}
        kind = "Convolution" if groups == 1 else "ConvolutionDepthWise"
        weights = self._weights(w, bias, axes)
        return Layer(kind, [x], parameters, weights, _channels_first, _channels_last, batched=True)

    def _weights(self, w: Value, bias: Value | None, axes: Sequence[int]) -> bytes:
        arrays = [self._inputs[w.index].transpose(axes)]
        arrays += [] if bias is None else [self._inputs[bias.index]]
        return _FLOAT32_TAG + b"".join(each.astype(np.float32).tobytes() for each in arrays)
