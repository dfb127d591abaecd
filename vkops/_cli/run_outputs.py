"""Sums up and saves a model's results for `vkops run`."""

import colorsys
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import vkops as vk
from vkops._cli.labels import Labels, OwnLabels
from vkops._cli.output import plain, print_table
from vkops._cli.run_classes import Ranking, by_score, by_share, holds_classes
from vkops._cli.run_files import ARRAY_SUFFIXES
from vkops._cli.run_inputs import MOST_CHANNELS, Scaling, image_axes
from vkops._dtypes import BOOL, INT8, Array
from vkops._errors import ArgumentError

_USUAL_TOP = 5
_GOLDEN_RATIO = 1.618034  # steps of this around the hue circle keep near classes far apart


@dataclass(frozen=True)
class Listing:
    """Which classes to list, and by what names."""

    labels: Labels | None
    top: int | None  # None where it was not asked for
    choices: Sequence[int | None]  # for each result of indices, the number of classes
    ranks: bool = True  # a detector's outputs hold no scores by class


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
    return (result if result.quant is None else vk.dequantize(result)).numpy()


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
    results: Mapping[str, vk.Tensor], path: Path, scaling: Scaling | None, real: bool
) -> list[str]:
    """Write the results in the format that the suffix names, and return the files' paths."""
    suffix = path.suffix.lower()
    if suffix not in ARRAY_SUFFIXES:
        from vkops._cli.images import write_image

        pictures = _pictures(next(iter(results.values())), scaling)
        paths = _numbered(path, len(pictures))
        for target, pixels in zip(paths, pictures, strict=True):
            write_image(target, pixels)
        return list(map(str, paths))
    arrays = [real_values(result) if real else result.numpy() for result in results.values()]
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


def _pictures(result: vk.Tensor, scaling: Scaling | None) -> list[Array]:
    axes = image_axes(result.shape) or "nhwc"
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
