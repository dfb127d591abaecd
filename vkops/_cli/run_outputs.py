"""Sums up and saves a model's results for `vkops run`: its classes, boxes, images and arrays."""

import colorsys
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import vkops as vk
from vkops._arguments import Shape
from vkops._cli.labels import Labels, OwnLabels
from vkops._cli.options import plain, print_table
from vkops._cli.run_inputs import ARRAY_SUFFIXES, MOST_CHANNELS, Input, Scaling, image_axes
from vkops._dtypes import (
    BFLOAT16,
    BOOL,
    FLOAT32,
    FOUR_BIT_DTYPES,
    INT8,
    Array,
    is_complex,
    is_integer,
)
from vkops._errors import ArgumentError
from vkops._model.graph import Graph, Node
from vkops._model.model import Model

_KEEP_INDICES = """CAST RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE RESIZE_NEAREST_NEIGHBOR
Cast Reshape Squeeze Unsqueeze Transpose Flatten Identity Resize""".split()
_CHOOSE = "ARG_MAX", "ARG_MIN", "TOPK_V2", "ArgMax", "ArgMin", "TopK"

_USUAL_TOP = 5
_GOLDEN_RATIO = 1.618034  # steps of this around the hue circle keep near classes far apart

USUAL_MIN_SCORE = 0.25

_KEEP_VALUES = ("CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE")
_SIDES = ("left", "top", "right", "bottom")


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
    if max(values.shape, default=1) == values.size > 1:
        return Ranking(values.size, "score", np.arange(values.size), values.ravel().astype(float))
    if by_pixel and values.ndim == 4 and values.size and classes > 1:
        return by_share(values.argmax(-1), classes)
    return None


def by_share(indices: Array, classes: int | None) -> Ranking | None:
    found, counts = np.unique(indices, return_counts=True)
    return Ranking(classes, "share", found, counts / indices.size) if indices.size else None


def choices(model: Model) -> Sequence[int | None]:
    """For each output that holds indices, how many classes they were chosen from."""
    graph, origins = model._graph, dict[int, Node]()
    for node in graph.nodes:
        if node.op in _CHOOSE:
            origins[node.results[-1]] = node
        elif node.op.partition(",")[0] in _KEEP_INDICES and node.reads[0] in origins:
            origins[node.results[0]] = origins[node.reads[0]]
    return [_classes(model, origins[slot]) if slot in origins else None for slot in graph.outputs]


def _classes(model: Model, node: Node) -> int | None:
    """A size of 1 may stand for one that is left open."""
    axis = node.options.get("axis", -1)
    if node.op in ("ARG_MAX", "ARG_MIN"):
        if (stored := model._graph.slots[node.reads[1]].data) is None:
            return None
        axis = stored.item()
    scores = model._spec_of(node.reads[0])
    return scores.shape[axis] if scores and scores.shape[axis] > 1 else None


def channels_first(given: Input, usually: bool) -> Callable[[Shape], bool]:
    """Whether a result of this shape has its channels or classes before its height and width.

    It has the proportions of the input image. Where that does not tell, it has that one's layout.
    """
    axes = image_axes(given.values.shape) if given.values.ndim == 4 else None
    sizes: dict[str, int] = dict(zip(axes or "", given.values.shape, strict=False))

    def is_alike(height: int, width: int) -> bool:
        return abs(height * sizes["w"] - width * sizes["h"]) < max(sizes["h"], sizes["w"])

    def is_first(shape: Shape) -> bool:
        if len(shape) != 4:
            return False
        if axes and is_alike(*shape[2:]) != is_alike(*shape[1:3]):
            return is_alike(*shape[2:])
        if axes:
            return axes == "nchw"
        return own == "nchw" if (own := image_axes(shape)) else usually

    return is_first


@dataclass(frozen=True)
class Listing:
    """Which classes to list, and by what names."""

    labels: Labels | None
    top: int | None  # None where it was not asked for
    choices: Sequence[int | None]  # for each result of indices, the number of classes
    ranks: bool = True  # a detector's outputs hold no scores by class
    is_first: Callable[[Shape], bool] = lambda shape: False  # see `channels_first`


def summaries(
    results: Mapping[str, vk.Tensor], listing: Listing, batch: int
) -> list[dict[str, Any]]:
    """Each result's range and, where it scores or names classes, the top ones.

    The labels go to the first result that they fit.
    """
    found: list[dict[str, Any]] = []
    refusals, labels = [], listing.labels
    top = _USUAL_TOP if listing.top is None else listing.top
    is_own = isinstance(labels, OwnLabels)
    asked = (labels is not None and not is_own) or bool(listing.top)
    for (name, result), classes in zip(results.items(), listing.choices, strict=True):
        values = real_values(result)
        summary = {"name": name, "shape": result.shape, "dtype": result.dtype.name}
        found.append(summary := summary | _statistics(values))
        if not listing.ranks:
            continue
        values = np.moveaxis(values, 1, -1) if listing.is_first(values.shape) else values
        named = labels is not None and values.shape[-1:] == (len(labels.lines),)
        rank = partial(by_score, by_pixel=asked or named)
        if holds_classes(result):
            rank = partial(by_share, classes=classes)
        whole = rank(values)
        is_batch = batch > 1 and values.shape[:1] == (batch,)
        items = list(filter(None, map(rank, np.split(values, batch)))) if is_batch else []
        names = {}
        if labels is not None and (ranking := whole or next(iter(items), None)):
            try:
                names = labels.names(ranking.classes)
                labels = None if names else labels
            except ArgumentError as refusal:
                refusals.append(refusal)
        if whole:
            summary["top"] = _listed(whole, top, names)
        if items:
            summary["batch"] = [{"top": _listed(item, top, names)} for item in items]
    shapes = ", ".join(str(result.shape) for result in results.values())
    if labels is not None and not is_own:
        raise next(iter(refusals), ArgumentError(f"--labels fits no output of shape {shapes}"))
    if asked and not any("top" in each or "batch" in each for each in found):
        raise ArgumentError(f"--top finds no classes in an output of shape {shapes}; leave it out")
    return found


def _listed(ranking: Ranking, top: int, names: Mapping[int, str]) -> list[dict[str, Any]]:
    return [
        {"index": index, "label": names.get(index), ranking.measure: json_number(amount)}
        for index, amount in ranking.best(top)
    ]


def real_values(result: vk.Tensor) -> Array:
    """Complex numbers give their sizes."""
    result = abs(result) if is_complex(result.dtype) else result
    return stored_values(result if result.quant is None else vk.dequantize(result))


def stored_values(result: vk.Tensor) -> Array:
    """In a dtype that NumPy has, as it saves the others as raw bytes."""
    wider = {BFLOAT16: FLOAT32, **FOUR_BIT_DTYPES}
    return result.numpy().astype(wider.get(result.dtype, result.dtype), copy=False)


def _statistics(values: Array) -> dict[str, Any]:
    if not values.size:
        return {}
    with np.errstate(all="ignore"):
        found = {"min": values.min(), "mean": values.mean(dtype=np.float64), "max": values.max()}
    return {name: json_number(value) for name, value in found.items()}


def json_number(value: Any) -> float | str:
    """JSON has no NaN and no infinity, so those are text."""
    return float(value) if math.isfinite(value) else str(value)


def described(summary: Mapping[str, Any]) -> str:
    return f"{summary['dtype']} {'x'.join(map(str, summary['shape'])) or 'scalar'}"


def print_summary(summary: Mapping[str, Any]) -> None:
    figures = [
        f"{name} {float(summary[name]):.5g}" for name in ("min", "mean", "max") if name in summary
    ]
    print(plain(f"{summary['name']}: {', '.join([described(summary), *figures])}"))
    for place, item in enumerate(summary.get("batch", ())):
        print(f" item {place}")
        _print_top(item["top"])
    if "batch" not in summary:
        _print_top(summary.get("top", ()))


def _print_top(classes: Sequence[Mapping[str, Any]]) -> None:
    rows = [
        (
            f"  {float(each['score']):.4f}" if "score" in each else f"  {each['share']:.1%}",
            str(each["index"]),
            each["label"] or "",
        )
        for each in classes
    ]
    print_table(rows, left=3)


def save(
    results: Mapping[str, vk.Tensor],
    path: Path,
    scaling: Scaling | None,
    real: bool,
    is_first: Callable[[Shape], bool],
    rate: int | None,
) -> list[str]:
    """Write the results in the format that the suffix names, and return the files' paths."""
    suffix = path.suffix.lower()
    first = next(iter(results.values()))
    if suffix == ".wav":
        from vkops._cli.sound import write_sound

        write_sound(path, real_values(first), rate)
        return [str(path)]
    if suffix not in ARRAY_SUFFIXES:
        from vkops._cli.images import write_image

        pictures = _pictures(first, scaling, is_first(first.shape))
        paths = _numbered(path, len(pictures))
        for target, pixels in zip(paths, pictures, strict=True):
            write_image(target, pixels)
        return list(map(str, paths))
    arrays = [real_values(x) if real and x.quant else stored_values(x) for x in results.values()]
    if suffix == ".npz":
        with path.open("wb") as file:
            np.savez(file, *arrays)
        return [str(path)]
    paths = _numbered(path, len(arrays))
    for target, array in zip(paths, arrays, strict=True):
        with target.open("wb") as file:
            np.save(file, array)
    return list(map(str, paths))


def _numbered(path: Path, count: int) -> list[Path]:
    return [path, *(path.with_suffix(f".{i}{path.suffix}") for i in range(1, count))]


def _pictures(result: vk.Tensor, scaling: Scaling | None, is_first: bool) -> list[Array]:
    axes = "nchw" if is_first else "nhwc" if result.ndim == 4 else image_axes(result.shape) or ""
    one_row = axes == "hwc" and result.shape[0] == 1  # as a detector's list of boxes is
    if len(axes) != result.ndim or one_row or not result.size:
        raise ArgumentError(f"a result of shape {result.shape} is no image; save it as .npy")
    stored = result.dtype.itemsize == 1 and result.dtype != BOOL and scaling is None
    values = result.numpy() if stored else real_values(result)
    values = np.moveaxis(values, 1, -1) if axes == "nchw" else values
    images = values if "n" in axes else values[None]
    return [_pixels(np.atleast_3d(image), result, stored, scaling) for image in images]


def _pixels(image: Array, result: vk.Tensor, stored: bool, scaling: Scaling | None) -> Array:
    if image.shape[-1] > MOST_CHANNELS:
        return coloured(image.argmax(-1))
    if holds_classes(result) and image.shape[-1] == 1:
        return coloured(image[..., 0])
    if stored:
        return np.asarray(image.astype(int) + (128 if result.dtype == INT8 else 0), np.uint8)
    image = np.nan_to_num(image.astype(np.float64), posinf=0, neginf=0)
    if scaling is None:
        gain = 255 / (np.ptp(image) or 1)
        scaling = Scaling((-gain * image.min(),), (gain,))
    return np.asarray(scaling.pixels(image).round().clip(0, 255), np.uint8)


def coloured(classes: Array) -> Array:
    """A colour for each class, and black for class 0."""
    hues = (colorsys.hsv_to_rgb(i * _GOLDEN_RATIO % 1, 0.7, 255 * bool(i)) for i in range(256))
    return np.asarray(np.array(list(hues), np.uint8)[classes % 256])


@dataclass(frozen=True)
class Detector:
    outputs: Sequence[int]  # the places of the boxes, classes and scores among the model's outputs
    classes: int

    @classmethod
    def of(cls, graph: Graph) -> "Detector | None":
        """None unless the model ends in TFLite_Detection_PostProcess."""
        origins: dict[int, int] = {}
        for node in graph.nodes:
            if node.op in _KEEP_VALUES and node.results:
                origins[node.results[0]] = origins.get(node.reads[0], node.reads[0])
        ends = [origins.get(slot, slot) for slot in graph.outputs]
        for node in graph.nodes:
            if "TFLite_Detection_PostProcess" in node.op and set(node.results[:3]) <= set(ends):
                return cls([*map(ends.index, node.results[:3])], int(node.options["num_classes"]))
        return None

    def detections(
        self, results: Sequence[vk.Tensor], listing: Listing, min_score: float, given: Input
    ) -> list[dict[str, Any]]:
        """From the best down, for each item of a batch."""
        boxes, classes, scores = (real_values(results[place]) for place in self.outputs)
        scores = np.atleast_2d(scores)
        boxes, classes = boxes.reshape(*scores.shape, 4), classes.reshape(scores.shape)
        names, size, found = self._names(listing.labels), _size(given), []
        for item, row in enumerate(scores):
            shown = (row >= min_score) & boxes[item].any(-1)  # the unused rows are all 0
            order = np.argsort(-row, kind="stable")
            for place in order[shown[order]][: listing.top]:
                index, box = int(classes[item, place]), boxes[item, place]
                entry: dict[str, Any] = {"item": item, "index": index, "label": names.get(index)}
                entry |= {"score": json_number(row[place]), "box": [*map(json_number, box)]}
                pixels = (np.nan_to_num(box).clip(0, 1) * (size * 2)).round()[[1, 0, 3, 2]]
                found.append(entry | dict(zip(_SIDES, map(int, pixels), strict=True)))
        return found

    def _names(self, labels: Labels | None) -> dict[int, str]:
        if labels is None:
            return {}
        if len(labels.lines) == self.classes + 1 and not labels.lines[0][:1].isdigit():
            labels = replace(labels, lines=labels.lines[1:])  # no box is of the background
        return labels.names(None if isinstance(labels, OwnLabels) else self.classes)


def _size(given: Input) -> tuple[int, ...]:
    """The height and width of the photo; for an array, of its image, or else 100 for percent."""
    if given.photo is not None:
        return given.photo.shape[:2]
    sizes = dict(zip(image_axes(given.values.shape) or "", given.values.shape, strict=False))
    return sizes.get("h", 100), sizes.get("w", 100)


def print_detections(detections: Sequence[Mapping[str, Any]], min_score: float) -> None:
    if not detections:
        print(f"no box has a score of {min_score:g} or more; --min-score sets that")
        return
    columns = ["item"] * any(each["item"] for each in detections) + list(_SIDES)
    rows = [["  score", "class", "label", *columns]]
    for each in detections:
        named = f"  {float(each['score']):.4f}", str(each["index"]), each["label"] or ""
        rows.append([*named, *(str(each[column]) for column in columns)])
    print_table(rows, left=3)


def draw(detections: Sequence[Mapping[str, Any]], given: Input, path: Path) -> None:
    """Save the photo with the boxes on it, the best on top."""
    from PIL import Image, ImageDraw, ImageFont

    from vkops._cli.images import write_image

    if given.photo is None:
        raise ArgumentError(f"boxes are drawn on a photo, and {given.path} is an array; save .npz")
    image = Image.fromarray(given.photo)
    pen, line = ImageDraw.Draw(image), max(max(image.size) // 300, 2)
    font = ImageFont.load_default(6 * line)
    for each in reversed(detections):
        colour = tuple(coloured(np.array(each["index"] % 255 + 1)).tolist())
        left, top, right, bottom = (each[side] for side in _SIDES)
        pen.rectangle((left, top, max(left, right), max(top, bottom)), outline=colour, width=line)
        text = plain(f"{each['label'] or each['index']} {float(each['score']):.2f}")
        corner = left + line, max(top - 7 * line, 0)
        start, above, end, below = pen.textbbox(corner, text, font)
        pen.rectangle((start - line, above - line, end + line, below + line), fill=colour)
        pen.text(corner, text, "black", font)
    write_image(path, np.asarray(image))
