"""What a builtin's function is given, and what the table says about it."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vkops._dtypes import Array, DType
from vkops._errors import ModelError
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor
from vkops.tflite._file import enum_names
from vkops.tflite._graph import Node

_ACTIVATIONS = {"NONE": None, "RELU": "relu", "RELU_N1_TO_1": "relu1", "RELU6": "relu6"}


@dataclass(frozen=True)
class Call:
    """One use of a builtin, but for its operands."""

    ops: Any  # `vkops`; in shape arithmetic, the same ops in NumPy
    options: Mapping[str, Any]
    results: Sequence[Spec]  # as declared: the dtype and quantization count, the shape does not
    known: Sequence[Array | None]  # the values of those operands that the host has

    @property
    def dtype(self) -> DType:
        return self.results[0].dtype

    @property
    def quant(self) -> Quant | None:
        return self.results[0].quant

    @property
    def activation(self) -> str | None:
        name = self.enum("FusedActivationFunction", "ActivationFunctionType")
        if name not in _ACTIVATIONS:
            raise ModelError(f"vkops lacks the fused activation {name}")
        return _ACTIVATIONS[name]

    @property
    def window(self) -> dict[str, Any]:
        """The keywords that convolutions and pooling share."""
        stride = self.option("StrideH"), self.option("StrideW")
        padding = self.enum("Padding", "Padding").lower()
        return {"stride": stride, "padding": padding, "activation": self.activation}

    def option(self, name: str) -> Any:
        """As in LiteRT, every option is 0 where the file has no table of them."""
        return self.options.get(name, 0)

    def enum(self, option: str, enum: str) -> str:
        value = self.option(option)
        if value not in enum_names(enum):
            raise ModelError(f"{value} is no value of the option {option}")
        return enum_names(enum)[value]

    def activated(self, x: Tensor) -> Tensor:
        """`x` after the fused activation, for an op that is made of several."""
        if self.activation is None:
            return x
        result: Tensor = self.ops.maximum(x, x, activation=self.activation)
        return result


@dataclass(frozen=True)
class Builtin:
    """`run(call, *operands)` gives a tensor, or a list of them.

    The file's quantization is then declared on each, as LiteRT's kernels only write integers.
    """

    run: Callable[..., Any]
    static: tuple[int, ...] = ()  # the operands that it takes as arrays: shapes, axes, paddings
    ignores_scales: bool = False  # it takes quantized operands as plain integers
    on_host: bool = False  # it uses `call.ops` alone, so it can be part of shape arithmetic
    reads_shapes: bool = False  # it gives an array, from its operand's shape alone

    def check_operands(self, node: Node) -> None:
        required, optional = _arity(self.run)
        count = len(node.operands)
        if count < required or (optional is not None and count > required + optional):
            most = "or more " if optional is None else f"to {required + optional} " * bool(optional)
            raise ModelError(f"{node} takes {required} {most}operands, not {count}")
        if None in node.operands[: None if optional is None else required]:
            raise ModelError(f"{node} lacks its operand {node.operands.index(None)}")


@functools.cache
def _arity(function: Callable[..., Any]) -> tuple[int, int | None]:
    """How many operands are required, and how many more may follow; None for any number."""
    _, *parameters = inspect.signature(function).parameters.values()
    if parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL:
        return len(parameters), None
    required = sum(each.default is each.empty for each in parameters)
    return required, len(parameters) - required


def integers(name: str, array: Array, count: int | None = None) -> list[int]:
    """A static operand as a flat list, of `count` entries if that is given."""
    if array.dtype.kind not in "iu" or count not in (None, array.size):
        wanted = "integers" if count is None else f"{count} integers"
        raise ModelError(f"{name} must be {wanted}, not {array.dtype} of shape {array.shape}")
    return list(array.ravel().tolist())


def integer(name: str, array: Array) -> int:
    return integers(name, array, 1)[0]


def pairs(name: str, array: Array, count: int) -> list[list[int]]:
    """A static operand as `count` pairs of (before, after)."""
    flat = integers(name, array, 2 * count)
    return [flat[start : start + 2] for start in range(0, len(flat), 2)]
