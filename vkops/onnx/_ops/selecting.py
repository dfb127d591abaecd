"""Ops that select by value. Where a result's size depends on the values, the host waits for it."""

import math

import vkops as vk
from vkops._dtypes import Array
from vkops._model.operators import Visit, integer
from vkops._tensor import Tensor
from vkops.onnx._ops.table import row


@row("TopK", static=(1,))
def top_k(visit: Visit, x: Tensor, k: Array, *, axis: int, largest: int = 1) -> list[Tensor]:
    values, indices = vk.top_k(x, integer("k", k), axis, bool(largest))
    return [values, indices.astype("int64")]


@row("NonZero")
def nonzero(visit: Visit, x: Tensor) -> Tensor:
    return vk.stack(vk.nonzero(x if x.ndim else x[None])).astype("int64")[: x.ndim]


@row("Compress")
def compress(visit: Visit, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    return vk.take(x, vk.nonzero(condition)[0], axis)


@row("Unique")
def unique(visit: Visit, x: Tensor, *, sorted: int, axis: int | None = None) -> list[Tensor]:
    _, firsts, inverse, counts = vk.unique_all(x.ravel() if axis is None else _ranks(x, axis))
    if not sorted:
        order = vk.argsort(firsts)
        firsts, inverse, counts = firsts[order], vk.argsort(order)[inverse], counts[order]
    return [vk.take(x, firsts, axis), *(each.astype("int64") for each in (firsts, inverse, counts))]


def _ranks(x: Tensor, axis: int) -> Tensor:
    """Numbers that compare as the slices along `axis` do. Each round merges pairs of columns."""
    x = vk.moveaxis(x, axis, 0)
    keys = x.reshape(len(x), math.prod(x.shape[1:]))
    while keys.shape[1] > 1:
        ranks = vk.unique_inverse(keys)[1].astype("int64")
        ranks = vk.pad(ranks, [(0, 0), (0, ranks.shape[1] % 2)])
        keys = ranks[:, ::2] * keys.size + ranks[:, 1::2]
    return keys.sum(1)


@row("NonMaxSuppression", static=(2, 3, 4))
def non_max_suppression(
    visit: Visit,
    boxes: Tensor,
    scores: Tensor,
    most: Array | None = None,
    iou: Array | None = None,
    least: Array | None = None,
    *,
    center_point_box: int,
) -> Tensor:
    if center_point_box:
        centres, halves = boxes[..., :2], boxes[..., 2:] / 2
        boxes = vk.concatenate([centres - halves, centres + halves], -1)
    wanted = 0 if most is None else integer("max_output_boxes_per_class", most)
    picks, _ = vk.non_max_suppression(
        boxes[:, None],
        scores,
        max_outputs=max(min(wanted, scores.shape[-1]), 0),
        iou_threshold=0 if iou is None else iou.item(),
        score_threshold=None if least is None else least.item(),
    )
    images, classes, places = vk.nonzero(picks >= 0)
    return vk.stack([images, classes, picks[images, classes, places]], 1).astype("int64")
