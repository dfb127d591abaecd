"""`torch.compile(module, backend="vkops")`, which PyTorch finds by an entry point."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch._functorch.aot_autograd import aot_module_simplified

from vkops._errors import ArgumentError
from vkops._torch.decompositions import DECOMPOSITIONS
from vkops._torch.graphs import CompiledGraph


def backend(graph: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """PyTorch calls this for each graph that it captures, and again if gradients are turned on."""
    results = torch.fx.node.map_arg(graph.graph.output_node().args[0], _example)
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in results):
        return _refuse_gradients
    # This turns writes to inputs and buffers into further results, and copies those back.
    with torch.no_grad():
        compiled: Callable[..., Any] = aot_module_simplified(
            graph, example_inputs, _compiled, decompositions=DECOMPOSITIONS
        )
    return compiled


def _example(node: Any) -> Any:
    return node.meta.get("example_value")


def _compiled(graph: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    facts = torch._guards.TracingContext.get().fw_metadata
    weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
    return CompiledGraph(graph, weights)


def _refuse_gradients(*arguments: Any) -> NoReturn:
    raise ArgumentError(
        "the vkops backend computes no gradients; call the module inside `with torch.no_grad():`"
    )
