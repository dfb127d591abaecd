"""The reference for non-max suppression."""

import numpy as np

from vkops._dtypes import Array
from vkops.testing._values import Quantized, Value

__all__ = ["non_max_suppression"]


def non_max_suppression(
    boxes: Value,
    scores: Value,
    *,
    max_outputs: int,
    iou_threshold: float,
    score_threshold: float | None = None,
) -> tuple[Array, Array]:
    corners, real = (
        np.asarray(x.real() if isinstance(x, Quantized) else x).astype(np.float32)
        for x in (boxes, scores)
    )
    lists = np.broadcast_shapes(corners.shape[:-2], real.shape[:-1])
    corners = np.broadcast_to(corners, (*lists, *corners.shape[-2:]))
    real = np.broadcast_to(real, (*lists, real.shape[-1]))
    eligible = ~np.isnan(real) if score_threshold is None else real > np.float32(score_threshold)
    indices = np.full((*lists, max_outputs), -1, np.int32)
    for place in np.ndindex(lists):
        left = np.argsort(-real[place], kind="stable")
        left = left[eligible[place][left]]
        for turn in range(max_outputs):
            if not left.size:
                break
            indices[place][turn], rest = left[0], left[1:]
            shares = _overlaps(corners[place][left[0]], corners[place][rest])
            left = rest[~(shares > np.float32(iou_threshold))]
    return indices, np.asarray((indices >= 0).sum(-1), np.int32)


@np.errstate(all="ignore")
def _overlaps(box: Array, others: Array) -> Array:
    (low, high), (lows, highs) = (
        (np.minimum(x[..., :2], x[..., 2:]), np.maximum(x[..., :2], x[..., 2:]))
        for x in (box, others)
    )
    both = np.prod((np.minimum(high, highs) - np.maximum(low, lows)).clip(0), -1)
    return np.asarray(both / (np.prod(high - low) + np.prod(highs - lows, -1) - both))
