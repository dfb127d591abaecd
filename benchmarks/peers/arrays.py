"""What NumPy and PyTorch have in common: a series as the array calls that a user would write."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.peers import counterpart, require
from benchmarks.series import Series, Step, Value, mapped
from vkops import Spec
from vkops._bench.case import Timing, measure
from vkops._dtypes import Array, DType

_SAME_NAME = {
    *("add", "subtract", "multiply", "divide", "floor_divide", "maximum", "minimum", "where"),
    *("abs", "negative", "square", "sqrt", "exp", "log", "sin", "cos", "tanh", "clip"),
    *("atan", "expm1"),
    *("less", "greater", "concatenate"),
}
_IN_MODULES = {
    **dict.fromkeys(("fft", "fft2", "rfft"), "fft"),
    **dict.fromkeys(("solve", "inv", "cholesky"), "linalg"),
}
_CONVERSIONS = {"quantize", "dequantize", "requantize", "astype"}
_PRODUCTS = {"matmul", "linear", "conv2d", "depthwise_conv2d", "conv2d_transpose"}
# By op and number of arguments. A user leaves these as views when a later op reads them.
_VIEWS: dict[tuple[str, int], Callable[..., Any]] = {
    ("getitem", 2): operator.getitem,
    ("transpose", 1): operator.attrgetter("T"),
}
_ACTIVATIONS = {"relu": (0, None), "relu1": (-1, 1), "relu6": (0, 6)}


class ArrayPeer(ABC):
    """A method with a vkops op's name does that op. Quantized data goes through float32."""

    library: Any
    version: str

    @abstractmethod
    def upload(self, array: Array) -> Any: ...

    @abstractmethod
    def download(self, x: Any) -> Array: ...

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def cast(self, x: Any, dtype: DType) -> Any: ...

    @abstractmethod
    def transpose(self, x: Any, axes: Any) -> Any:
        """A dense copy, as vkops makes, and not a view."""

    def time(self, series: Series, budget: float) -> tuple[Timing, Array]:
        inputs = [self.upload(array) for array in series.inputs]
        steps = [self._prepared(step, step is series.steps[-1]) for step in series.steps]

        def call() -> Any:
            values = list(inputs)
            for step in steps:
                values.append(step(values))
            return values[-1]

        timing, result = measure(call, budget, self.synchronize)
        return timing, self.download(result)

    def _prepared(self, step: Step, is_last: bool) -> Callable[[list[Any]], Any]:
        specs = [step.result, *(value.spec for value in step.operands())]
        quants = {spec.quant for spec in specs}
        require(all(each is None or each.axis is None for each in quants), "per-channel scales")
        require(step.op not in _PRODUCTS or quants == {None}, "quantized products")
        args, kwargs = step.args, dict(step.kwargs)
        kwargs.pop("out_quant", None)  # the result's spec has it
        activation = kwargs.pop("activation", None)
        bounds = _ACTIVATIONS.get(activation, activation)
        function: Callable[..., Any]
        if step.op in _CONVERSIONS:
            function, args, kwargs = (lambda x: x), args[:1], {}
        elif not is_last and (step.op, len(args)) in _VIEWS:
            function = _VIEWS[step.op, len(args)]
        elif step.op in _SAME_NAME:
            require(kwargs.keys() <= {"axis"}, f"{step.op} with {', '.join(kwargs)}")
            function = getattr(self.library, step.op)
        elif step.op in _IN_MODULES:
            function = getattr(getattr(self.library, _IN_MODULES[step.op]), step.op)
        else:
            function = counterpart(self, step.op, args, kwargs)

        def run(values: list[Any]) -> Any:
            given, named = mapped((args, kwargs), functools.partial(self._real, step, values))
            result = function(*given, **named)
            return self._stored(result.clip(*bounds) if bounds else result, step.result)

        return run

    def _real(self, step: Step, values: list[Any], argument: Any) -> Any:
        if not isinstance(argument, Value):
            return argument
        x, quant = values[argument.index], argument.spec.quant
        if quant is None or step.op == "argmax":  # stored integers have the same order
            return x
        return (self.cast(x, np.dtype(np.float32)) - quant.zero_point) * quant.scale

    def _stored(self, x: Any, spec: Spec) -> Any:
        if spec.quant is not None:
            limits = np.iinfo(spec.dtype)
            x = ((x / spec.quant.scale).round() + spec.quant.zero_point).clip(
                limits.min, limits.max
            )
        return self.cast(x, spec.dtype)

    def getitem(self, x: Any, index: Any) -> Any:
        return x[index]

    def setitem(self, x: Any, index: Any, value: Any) -> Any:
        x[index] = value
        return x

    def relu(self, x: Any) -> Any:
        return x.clip(0, None)

    def swapaxes(self, x: Any, one: int, other: int) -> Any:
        axes = list(range(x.ndim))
        axes[one], axes[other] = other, one
        return self.transpose(x, axes)

    def depth_to_space(self, x: Any, block: int) -> Any:
        n, h, w, _ = x.shape
        blocks = self.swapaxes(x.reshape(n, h, w, block, -1), 2, 3)
        return blocks.reshape(n, h * block, w * block, -1)

    def space_to_depth(self, x: Any, block: int) -> Any:
        n, h, w, _ = x.shape
        blocks = self.swapaxes(x.reshape(n, h // block, block, w // block, -1), 2, 3)
        return blocks.reshape(n, h // block, w // block, -1)

    def space_to_batch(self, x: Any, block: int) -> Any:
        n, h, w, c = x.shape
        split = x.reshape(n, h // block, block, w // block, block, c)
        return self.transpose(split, (2, 4, 0, 1, 3, 5)).reshape(-1, h // block, w // block, c)

    def batch_to_space(self, x: Any, block: int) -> Any:
        _, h, w, c = x.shape
        split = x.reshape(block, block, -1, h, w, c)
        return self.transpose(split, (2, 3, 0, 4, 1, 5)).reshape(-1, h * block, w * block, c)

    def sum(self, x: Any, axis: Any = None) -> Any:
        return x.sum(axis)

    def prod(self, x: Any, axis: int, dtype: object) -> Any:
        return x.prod(axis, dtype=x.dtype)

    def var(self, x: Any, axis: int) -> Any:
        return self.library.var(x, axis, correction=0)

    def cumsum(self, x: Any, axis: int = 0, dtype: object = None) -> Any:
        return x.cumsum(axis, dtype=x.dtype)

    def argsort(self, x: Any) -> Any:
        return self.library.argsort(x, stable=True)

    def searchsorted(self, table: Array, values: Any) -> Any:
        """The case gives the table on the host, so vkops uploads it for each call too."""
        return self.library.searchsorted(self.upload(table), values)

    def bincount(self, x: Any, length: int) -> Any:
        return self.library.bincount(x, minlength=length)

    def mean(self, x: Any, axis: Any = None) -> Any:
        return x.mean(axis)

    def max(self, x: Any, axis: Any = None) -> Any:
        return self.library.amax(x, axis)

    def argmax(self, x: Any, axis: Any = None) -> Any:
        return x.argmax(axis)
