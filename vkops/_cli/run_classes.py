"""Ranks and names the classes in a model's results for `vkops run`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import vkops as vk
from vkops._dtypes import Array, is_integer
from vkops._model.graph import Graph, Slot

_KEEP_INDICES = ("CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "RESIZE_NEAREST_NEIGHBOR")


@dataclass(frozen=True)
class Ranking:
    classes: int | None  # how many the model has, if that is known
    measure: str
    indices: Array
    amounts: Array

    def best(self, count: int) -> list[tuple[int, float]]:
        order = np.argsort(-self.amounts, kind="stable")[:count]
        return list(zip(self.indices[order].tolist(), self.amounts[order].tolist(), strict=True))


def holds_classes(result: vk.Tensor) -> bool:
    return result.quant is None and is_integer(result.dtype) and result.dtype.itemsize > 1


def by_score(values: Array, by_pixel: bool) -> Ranking | None:
    """For one vector of scores or, if asked, for an image of them."""
    classes = values.shape[-1] if values.ndim else 1
    if classes == values.size > 1:
        return Ranking(classes, "score", np.arange(classes), values.ravel().astype(np.float64))
    if by_pixel and values.ndim == 4 and values.size and classes > 1:
        return by_share(values.argmax(-1), classes)
    return None


def by_share(indices: Array, classes: int | None) -> Ranking | None:
    found, counts = np.unique(indices, return_counts=True)
    return Ranking(classes, "share", found, counts / indices.size) if indices.size else None


def choices(graph: Graph) -> Sequence[int | None]:
    """For each output that holds indices, how many classes they were chosen from."""
    counts: dict[int, int | None] = {}
    for node in graph.nodes:
        if not node.results:
            continue
        if node.op in _KEEP_INDICES:
            counts[node.results[0]] = counts.get(node.reads[0])
        elif node.op == "TOPK_V2":
            counts[node.results[-1]] = _fixed_size(graph.slots[node.reads[0]], -1)
        elif node.op in ("ARG_MAX", "ARG_MIN"):
            scores, axis = (graph.slots[slot] for slot in node.reads)
            if axis.data is not None:
                counts[node.results[0]] = _fixed_size(scores, axis.data.item())
    return [counts.get(slot) for slot in graph.outputs]


def _fixed_size(slot: Slot, axis: int) -> int | None:
    rank = slot.spec.ndim
    is_fixed = -rank <= axis < rank and axis % rank not in slot.free_axes
    return slot.spec.shape[axis] if is_fixed else None
