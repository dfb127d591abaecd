"""A row is a function of the visit, the op's operands and, by keyword, the attributes it needs."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from vkops._dtypes import FLOAT32, DType, is_float, promote
from vkops._errors import ModelError, ShapeError, VkopsError
from vkops._model.graph import Node
from vkops._model.operators import Operator, Visit, one_for_each_result
from vkops._tensor import Tensor
from vkops.onnx._nodes import OnnxNode

Function = TypeVar("Function", bound=Callable[..., Any])
Choice = TypeVar("Choice")
Sizes = Sequence[int]


@dataclass(frozen=True)
class Row(Operator):
    """It may give more results than the file lists, as the last ones are often optional."""

    def results(self, visit: Visit, operands: Sequence[Any]) -> Sequence[Any]:
        try:
            returned = self.run(visit, *operands, **self._attributes(visit.node))
        except VkopsError:
            raise
        except (ValueError, LookupError, ArithmeticError, TypeError, AttributeError) as error:
            shapes = [getattr(x, "shape", None) for x in operands]
            raise ShapeError(f"its attributes and operands {shapes} do not fit: {error}") from error
        if isinstance(returned, list | tuple):
            returned = returned[: len(visit.node.results)]
        return one_for_each_result(visit.node, returned)

    def check_operands(self, node: Node) -> None:
        try:
            _signature(self.run).bind(None, *node.operands, **self._attributes(node))
        except TypeError as error:
            raise ModelError(f"{node} has the wrong operands or attributes: {error}") from None

    def _attributes(self, node: Node) -> Mapping[str, Any]:
        parameters = _signature(self.run).parameters
        if "attributes" in parameters:
            return node.options
        return {name: value for name, value in node.options.items() if name in parameters}


_signature = functools.lru_cache(1024)(inspect.signature)

TABLE: dict[str, Operator] = {}


def row(*names: str, **fields: Any) -> Callable[[Function], Function]:
    """Enter a function under these ops' names. `fields` are those of `Operator`."""

    def enter(function: Function) -> Function:
        TABLE.update(dict.fromkeys(names, Row(function, **fields)))
        return function

    return enter


def opset(visit: Visit) -> int:
    return visit.node.opset if isinstance(visit.node, OnnxNode) else OnnxNode.opset


def chosen(name: str, value: object, choices: Mapping[Any, Choice]) -> Choice:
    if value not in choices:
        raise ModelError(f"its {name} is {value!r}, but vkops has only {list(choices)}")
    return choices[value]


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for {rank} axes")
    return axis % rank


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """An index for one axis, which is counted from the front."""
    return (*[slice(None)] * axis, index)


def lined_up(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped to broadcast along one axis of a tensor."""
    return vector.reshape((vector.size, *[1] * (rank - 1 - axis_of(axis, rank))))


def widened(x: Tensor) -> Tensor:
    """16-bit floats as float32, for an op of several steps that should round once."""
    return as_real(x) if is_float(x.dtype) else x


def as_real(x: Tensor) -> Tensor:
    """`x` in float32, or in float64 if that would round it."""
    return x.astype(promote(x.dtype, FLOAT32))


def is_short(dtype: DType) -> bool:
    return is_float(dtype) and dtype.itemsize == 2
