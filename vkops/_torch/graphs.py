"""Runs one of PyTorch's captured graphs as an ONNX model."""

import functools
import threading
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from vkops._cache import BoundedCache
from vkops._dtypes import BFLOAT16
from vkops._errors import ArgumentError
from vkops._tensor import Tensor
from vkops._torch.exporting import exported, name_of, symbol_of
from vkops._torch.weights import Weights, array_of
from vkops.onnx._model import Model, with_weights

_MOST_EXPORTS = 16


@dataclass
class _Loaded:
    """For one module. PyTorch gives all modules of a class the same graph."""

    weights: Weights
    models: BoundedCache[Hashable, Model] = field(
        default_factory=lambda: BoundedCache(_MOST_EXPORTS)
    )


class CompiledGraph:
    _boxed_call = True  # PyTorch then passes the arguments as one list

    def __init__(self, graph: Any, weights: Collection[int]) -> None:
        self._graph, self._lock = graph, threading.Lock()
        examples = [node.meta.get("val") for node in graph.graph.find_nodes(op="placeholder")]
        shapes = {at: x.shape for at, x in enumerate(examples) if torch.is_tensor(x)}
        self._free_axes = {
            at: [axis for axis, size in enumerate(shape) if symbol_of(size) is not None]
            for at, shape in shapes.items()
        }
        self._weights = [at for at in shapes if at in weights]
        self._inputs = {name_of(at): at for at in shapes if at not in weights}
        self._symbols = {at: symbol_of(x) for at, x in enumerate(examples) if at not in shapes}
        found = {
            symbol_of(shapes[at][axis]): (at, axis)
            for at, axes in self._free_axes.items()
            for axis in axes
        }
        self._sizes = {at: found[each] for at, each in self._symbols.items() if each in found}
        self._fixed: list[tuple[int, int]] = []  # axes that the exporter could not leave free
        returned = graph.graph.output_node().args[0]
        self._results = torch.fx.node.map_arg(returned, lambda node: node.meta["val"])
        self._exports: BoundedCache[Hashable, Any] = BoundedCache(_MOST_EXPORTS)
        self._loaded: dict[tuple[int, ...], _Loaded] = {}

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        for at in self._free_axes:
            if not arguments[at].is_cpu:
                raise ArgumentError(
                    f"the vkops backend takes tensors on the CPU, not on {arguments[at].device}; "
                    "move the module and its inputs with .cpu()"
                )
        with self._lock, _disable_current_modes():  # PyTorch watches a first call's ops
            model = self._model(arguments)
        outputs = iter(model({name: array_of(arguments[at]) for name, at in self._inputs.items()}))
        bindings = tuple((symbol, arguments[at]) for at, symbol in self._symbols.items() if symbol)
        return [x if x is None else _like(x, next(outputs), bindings) for x in self._results]

    def _model(self, arguments: Sequence[Any]) -> Model:
        weights = [arguments[at] for at in self._weights]
        owner = tuple(map(id, weights))
        if (loaded := self._loaded.get(owner)) is None:
            gone = functools.partial(self._loaded.pop, owner)
            loaded = self._loaded[owner] = _Loaded(Weights(weights, gone))
        if loaded.weights.have_changed(weights):
            loaded.models.clear()
        if (model := loaded.models.get(self._key(arguments))) is None:
            arrays = {name_of(at): array_of(arguments[at]) for at in self._weights}
            model = with_weights(self._export(arguments), arrays)
            loaded.models.remember(self._key(arguments), model)
        loaded.weights.watch(weights)
        return model

    def _key(self, arguments: Sequence[Any]) -> Hashable:
        """What an export holds as constants."""
        numbers = (arguments[at] for at in self._symbols if at not in self._sizes)
        return *numbers, *(arguments[at].shape[axis] for at, axis in self._fixed)

    def _export(self, arguments: Sequence[Any]) -> Any:
        if (proto := self._exports.get(self._key(arguments))) is not None:
            return proto
        proto = exported(self._graph, arguments, self._sizes, self._free_axes)
        for (at, axes), declared in zip(self._free_axes.items(), proto.graph.input, strict=True):
            sizes = declared.type.tensor_type.shape.dim
            fixed = ((at, axis) for axis in axes if sizes[axis].HasField("dim_value"))
            self._fixed += [each for each in fixed if each not in self._fixed]
        return self._exports.remember(self._key(arguments), proto)


def _like(example: Any, result: Tensor, bindings: Hashable) -> Any:
    """With the strides that PyTorch counts on, as it rebuilds views from them."""
    array = result.numpy()
    if not torch.is_tensor(example):
        return bool(array) if isinstance(example, bool | torch.SymBool) else array.item()
    is_brain = array.dtype == BFLOAT16
    tensor = torch.from_numpy(array.view("int16") if is_brain else array).view(example.dtype)
    offset, *strides = layout = [
        int(size) if (symbol := symbol_of(size)) is None else _evaluated(symbol, bindings)
        for size in (example.storage_offset(), *example.stride())
    ]
    if None in layout or not tensor.numel() or layout == [0, *tensor.stride()]:
        return tensor
    pairs = list(zip(tensor.shape, strides, strict=True))
    memory = tensor.new_zeros(offset + sum((size - 1) * stride for size, stride in pairs) + 1)
    view = memory.as_strided(tensor.shape, strides, offset)
    once = tuple(slice(None if stride else 1) for stride in strides)
    view[once] = tensor[once]
    return view


@functools.lru_cache(1024)
def _evaluated(expression: Any, bindings: Any) -> Any:
    """None if values decide it."""
    value = expression.subs(bindings)
    return None if value.free_symbols else int(value)
