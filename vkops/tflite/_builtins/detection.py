"""Ops that choose among boxes."""

import math
from typing import NamedTuple

import vkops as vk
from vkops._arguments import real
from vkops._dtypes import FLOAT32, INT32, Array, is_float
from vkops._errors import ModelError, ShapeError
from vkops._kernels.boxes import Rules
from vkops._model.operators import integer
from vkops._ops.creation.ranges import positions
from vkops._ops.nn.boxes import suppressed
from vkops._ops.sorting import first_in_order
from vkops._tensor import Tensor
from vkops.tflite._builtins.call import Call

_USUAL_PER_CLASS = 100


class _Found(NamedTuple):
    """A row for each detection. Its anchor is -1 if there is none."""

    anchors: Tensor
    classes: Tensor
    scores: Tensor
    total: Tensor


def non_max_suppression(
    call: Call,
    boxes: Tensor,
    scores: Tensor,
    most: Array,
    iou: Array,
    least: Array,
    sigma: Array | None = None,
) -> list[Tensor]:
    """Both versions. The later one has a `sigma`, and also gives the scores."""
    rules = Rules(
        _number("the IoU threshold", iou),
        _number("the score threshold", least),
        drops_equal_iou=True,
        sigma=0.0 if sigma is None else _number("sigma", sigma),
    )
    if not rules.sigma >= 0:
        raise ModelError(f"sigma must be 0 or more, not {rules.sigma}")
    indices, picked = suppressed(boxes, scores, integer("the most outputs", most), rules)
    return [
        vk.maximum(indices, 0),
        *[picked] * (sigma is not None),
        vk.sum(indices >= 0, -1, INT32),
    ]


def _number(name: str, array: Array) -> float:
    if array.size != 1 or not is_float(array.dtype):
        raise ModelError(f"{name} must be one float, not {array.dtype} of shape {array.shape}")
    return float(array.item())


def post_process(call: Call, offsets: Tensor, scores: Tensor, anchors: Tensor) -> list[Tensor]:
    """Boxes, classes, scores and their count, from each anchor's offsets and scores."""
    classes, most = _count(call, "num_classes"), _count(call, "max_detections")
    per_box, length = _count(call, "max_classes_per_detection"), anchors.size // 4
    fits = offsets.shape[:-1] == scores.shape[:-1] == (1, length) and offsets.shape[2] >= 4
    if not (fits and length and anchors.ndim == 2 and scores.shape[2] in (classes, classes + 1)):
        raise ShapeError(
            f"offsets {offsets.shape}, scores {scores.shape} and anchors {anchors.shape} are not "
            f"those of one image with {classes} classes"
        )
    boxes = _decoded(call, _real(offsets[0, :, :4]), _real(anchors.reshape(length, 4)))
    scores = _real(scores[0, :, -classes:])  # the background comes first, if it has a score
    iou, least = (_option(call, f"nms_{name}_threshold") for name in ("iou", "score"))
    rules = Rules(iou, least, keeps_equal_score=True)
    if call.option("use_regular_nms"):
        per_class = _count(call, "detections_per_class", _USUAL_PER_CLASS)
        found = _class_by_class(boxes, scores, rules, most, min(per_class, most))
    else:
        found = _by_best_class(boxes, scores, rules, most, per_box)

    def listed(values: Tensor) -> Tensor:
        spare = most * per_box - len(values)
        return vk.pad(vk.where(found.anchors[:, None] >= 0, values, 0), [(0, spare), (0, 0)])

    columns = (listed(each.astype(FLOAT32)[:, None]) for each in (found.classes, found.scores))
    return [
        listed(vk.take(boxes, found.anchors, 0))[None],
        *(column.reshape(1, -1) for column in columns),
        found.total.astype(FLOAT32).reshape(1),
    ]


def _decoded(call: Call, offsets: Tensor, anchors: Tensor) -> Tensor:
    """Corners, from centres and sizes that are relative to the anchors'."""
    steps = offsets / vk.asarray([_option(call, f"{name}_scale") for name in "yxhw"], FLOAT32)
    sizes = anchors[:, 2:]
    centres, halves = steps[:, :2] * sizes + anchors[:, :2], vk.exp(steps[:, 2:]) * (sizes * 0.5)
    return vk.concatenate([centres - halves, centres + halves], 1)


def _by_best_class(boxes: Tensor, scores: Tensor, rules: Rules, most: int, per_box: int) -> _Found:
    picks, _ = suppressed(boxes, vk.max(scores, -1), most, rules)
    count = min(per_box, scores.shape[1])
    best, classes = first_in_order(vk.take(scores, picks, 0), count, -1, True, INT32)
    anchors = vk.where(positions(per_box) < count, picks[:, None], -1)
    classes, best = (vk.pad(each, [(0, 0), (0, per_box - count)]) for each in (classes, best))
    return _Found(anchors.ravel(), classes.ravel(), best.ravel(), vk.sum(picks >= 0, dtype=INT32))


def _class_by_class(boxes: Tensor, scores: Tensor, rules: Rules, most: int, each: int) -> _Found:
    picks, picked = (x.reshape(-1) for x in suppressed(boxes, scores.T, each, rules))
    ranked = vk.where(picks >= 0, picked, -math.inf)
    best, places = first_in_order(ranked, min(most, picks.size), -1, True, INT32)
    anchors = vk.take(picks, places)
    return _Found(anchors, places // each, best, vk.sum(anchors >= 0, dtype=INT32))


def _real(x: Tensor) -> Tensor:
    return x if x.quant is None else vk.dequantize(x)


def _option(call: Call, name: str, default: float = 0) -> float:
    return real(name, call.options.get(name, default))


def _count(call: Call, name: str, default: int = 0) -> int:
    if not 1 <= (value := _option(call, name, default)) < 2**31:
        raise ModelError(f"{name} must be a positive 32-bit integer, not {value:g}")
    return int(value)
