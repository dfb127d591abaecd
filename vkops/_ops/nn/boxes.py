"""Choosing among a detector's boxes."""

from __future__ import annotations

import math
from typing import NamedTuple

from vkops._arguments import broadcast_shapes, integer, real
from vkops._dtypes import BOOL, FLOAT32, INT32
from vkops._errors import ArgumentError, DTypeError, LimitError, ShapeError
from vkops._kernels.boxes import MAX_BOXES, Rules, Suppression
from vkops._ops.creation.basic import full
from vkops._ops.decorators import op
from vkops._ops.engine import apply_several
from vkops._ops.manipulation.shape import broadcast_to
from vkops._ops.operands import as_tensors, device_of
from vkops._ops.quantization.conversions import dequantize
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

MAX_COMPARISONS = 2**34  # in a list: its boxes times its picks


class Picks(NamedTuple):
    indices: Tensor
    count: Tensor  # type: ignore[assignment]


@op
def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    *,
    max_outputs: int,
    iou_threshold: float,
    score_threshold: float | None = None,
) -> Picks:
    """Pick the best box, drop those that overlap it, and repeat.

    Args:
        boxes: of shape `(..., n, 4)`: two opposite corners, as `y1, x1, y2, x2` or `x1, y1, x2,
            y2`. A box that is empty or not finite overlaps nothing.
        scores: of shape `(..., n)`. The leading axes broadcast with those of `boxes`, so scores of
            shape `(classes, n)` give picks for each class. Of equal scores the first wins, and NaN
            is never picked.
        max_outputs: the most boxes to pick from each list.
        iou_threshold: a box is dropped if its intersection with a pick, over their union, is above
            this.
        score_threshold: if given, only scores above it count.

    Returns:
        `indices`, of shape `(..., max_outputs)`, from the best score down and then -1; and `count`,
        how many were picked. Both are int32.

    >>> boxes = [[0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]]
    >>> scores = [0.8, 0.9, 0.7]
    >>> indices, count = vk.non_max_suppression(boxes, scores, max_outputs=3, iou_threshold=0.5)
    >>> indices.tolist(), count.item()
    ([1, 2, -1], 2)
    """
    least = -math.inf if score_threshold is None else real("score_threshold", score_threshold)
    rules = Rules(
        real("iou_threshold", iou_threshold), least, keeps_equal_score=score_threshold is None
    )
    boxes, scores = as_tensors(boxes, scores)
    indices, _ = suppressed(boxes, scores, max_outputs, rules)
    return Picks(indices, (indices >= 0).sum(-1, INT32))


def suppressed(boxes: Tensor, scores: Tensor, max_outputs: int, rules: Rules) -> list[Tensor]:
    """The picks' indices, which end in -1, and their scores, which end in 0."""
    most = integer("max_outputs", max_outputs, minimum=0)
    if not 0 <= rules.iou_threshold <= 1:
        raise ArgumentError(f"iou_threshold must be from 0 to 1, not {rules.iou_threshold}")
    if math.isnan(rules.score_threshold):
        raise ArgumentError("score_threshold must be a number, not NaN")
    if not scores.ndim or boxes.shape[-2:] != (scores.shape[-1], 4):
        raise ShapeError(
            f"boxes have shape (..., n, 4) and scores (..., n), not {boxes.shape} and "
            f"{scores.shape}; transpose scores whose classes come last"
        )
    boxes, scores = _real_values(boxes), _real_values(scores)
    lists, length = broadcast_shapes(boxes.shape[:-2], scores.shape[:-1]), scores.shape[-1]
    if not length:
        fills = (-1, INT32), (0, FLOAT32)
        return [full((*lists, most), *fill, device=device_of(scores)) for fill in fills]
    # Along the last axes that the boxes lack, neighbouring lists read the same ones.
    own = (1,) * (len(lists) + 2 - boxes.ndim) + boxes.shape[:-2]
    rank = max((axis + 1 for axis, size in enumerate(own) if size != 1), default=0)
    boxes = broadcast_to(boxes.reshape(*own[:rank], length, 4), (*lists[:rank], length, 4))
    return apply_several(_check, (boxes, broadcast_to(scores, (*lists, length))), most, rules)


def _real_values(x: Tensor) -> Tensor:
    if x.dtype == BOOL:
        raise DTypeError("boxes and scores are numbers, not bool")
    return x.astype(FLOAT32) if x.quant is None else dequantize(x)


def _check(boxes: Spec, scores: Spec, most: int, rules: Rules) -> Suppression:
    length = scores.shape[-1]
    if length > MAX_BOXES or length * min(most, length) > MAX_COMPARISONS:
        raise LimitError(
            f"{most:,} picks from {length:,} boxes pass the limit of {MAX_BOXES:,} boxes, or of "
            f"{MAX_COMPARISONS:,} for the two multiplied; keep the best boxes with vk.top_k first"
        )
    shape, sharing = (*scores.shape[:-1], most), math.prod(scores.shape[boxes.ndim - 2 : -1])
    return Suppression(Spec(shape, INT32), scores, sharing, rules, (Spec(shape, FLOAT32),))
