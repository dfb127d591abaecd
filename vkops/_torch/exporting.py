"""A graph that PyTorch has captured, as an ONNX model whose weights are still inputs."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch


def symbol_of(size: Any) -> Any:
    """The expression behind a size that may change from call to call, or else None."""
    return (
        size.node.expr if isinstance(size, torch.SymInt) and size.node.expr.free_symbols else None
    )


def name_of(place: int) -> str:
    return f"input {place}"


class _OnTensors(torch.nn.Module):  # type: ignore[misc]
    """The graph also takes and gives numbers. `sizes` says where a tensor's shape has one."""

    def __init__(
        self, graph: Any, arguments: Sequence[Any], sizes: Mapping[int, tuple[int, int]]
    ) -> None:
        super().__init__()
        self.graph, self._sizes = graph, sizes
        self._numbers = [None if torch.is_tensor(each) else each for each in arguments]

    def forward(self, tensors: Sequence[Any]) -> list[Any]:
        rest = iter(tensors)
        arguments = [next(rest) if each is None else each for each in self._numbers]
        for place, (source, axis) in self._sizes.items():
            arguments[place] = arguments[source].shape[axis]
        results = [each for each in self.graph(*arguments) if each is not None]
        return [x if torch.is_tensor(x) else _as_tensor(x) for x in results]


def _as_tensor(number: Any) -> Any:
    is_real = isinstance(number, float | torch.SymFloat)
    return torch.scalar_tensor(number, dtype=torch.float64 if is_real else torch.int64)


def exported(
    graph: Any,
    arguments: Sequence[Any],
    sizes: Mapping[int, tuple[int, int]],
    free_axes: Mapping[int, Sequence[int]],
) -> onnx.ModelProto:
    """`free_axes` has an entry for each tensor among the arguments."""

    free = [dict.fromkeys(each, torch.export.Dim.AUTO) for each in free_axes.values()]
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # it warns of torchvision, and of its own deprecated calls
    try:
        with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
            program = torch.onnx.export(
                _OnTensors(graph, arguments, sizes).eval(),
                ([torch.empty_like(arguments[place]) for place in free_axes],),
                input_names=[*map(name_of, free_axes)],
                dynamic_shapes=(free,),
                dynamo=True,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    return program.model_proto  # type: ignore[no-any-return]
