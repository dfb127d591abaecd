"""Sums up and saves a model's results for `vkops run`."""

import colorsys
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import vkops as vk
from vkops._cli.labels import Labels
from vkops._cli.output import plain, print_table
from vkops._cli.run_inputs import MOST_CHANNELS, Scaling, image_axes
from vkops._dtypes import INT8, Array
from vkops._errors import ArgumentError

_GOLDEN_RATIO = 1.618034  # steps of this around the hue circle keep near classes far apart


def summaries(
    results: Mapping[str, vk.Tensor], labels: Labels | None, top: int
) -> list[dict[str, Any]]:
    """Each result's range and, where it scores or names classes, the top ones.

    The labels go to the first result that they fit.
    """
    found, refusals = [], []
    for name, result in results.items():
        values = _real(result)
        summary = {"name": name, "shape": result.shape, "dtype": result.dtype.name}
        summary |= _statistics(values)
        if ranking := _ranking(result, values, by_pixel=labels is not None):
            classes, measure, indices, amounts = ranking
            names = {}
            try:
                if labels is not None:
                    names, labels = labels.names(classes), None
            except ArgumentError as refusal:
                refusals.append(refusal)
            best = np.argsort(-amounts, kind="stable")[:top]
            summary["top"] = [
                {"index": int(index), "label": names.get(index), measure: _number(amount)}
                for index, amount in zip(indices[best], amounts[best], strict=True)
            ]
        found.append(summary)
    if labels is not None:
        shapes = ", ".join(str(result.shape) for result in results.values())
        raise next(iter(refusals), ArgumentError(f"--labels fits no output of shape {shapes}"))
    return found


def _real(result: vk.Tensor) -> Array:
    return (result if result.quant is None else vk.dequantize(result)).numpy()


def _statistics(values: Array) -> dict[str, Any]:
    if not values.size:
        return {}
    with np.errstate(all="ignore"):
        found = {"min": values.min(), "mean": values.mean(dtype=np.float64), "max": values.max()}
    return {name: _number(value) for name, value in found.items()}


def _number(value: Any) -> float | str:
    """JSON has no NaN and no infinity, so those are text."""
    return float(value) if math.isfinite(value) else str(value)


def _holds_classes(result: vk.Tensor) -> bool:
    return result.quant is None and result.dtype.kind in "iu" and result.dtype.itemsize > 1


def _ranking(
    result: vk.Tensor, values: Array, by_pixel: bool
) -> tuple[int | None, str, Array, Array] | None:
    """The number of classes if known, what ranks them, and the classes with their amounts."""
    classes = None
    if not values.size:
        return None
    if not _holds_classes(result):
        classes = values.shape[-1] if values.ndim else 1
        if classes == values.size > 1:
            return classes, "score", np.arange(classes), values.ravel().astype(np.float64)
        if not (by_pixel and values.ndim == 4 and classes > 1):
            return None
        values = values.argmax(-1)
    indices, counts = np.unique(values, return_counts=True)
    return classes, "share", indices, counts / values.size


def described(summary: Mapping[str, Any]) -> str:
    return f"{summary['dtype']} {'x'.join(map(str, summary['shape'])) or 'scalar'}"


def print_summary(summary: Mapping[str, Any]) -> None:
    figures = [
        f"{name} {float(summary[name]):.5g}" for name in ("min", "mean", "max") if name in summary
    ]
    print(plain(f"{summary['name']}: {', '.join([described(summary), *figures])}"))
    rows = [
        (
            f"  {float(each['score']):.4f}" if "score" in each else f"  {each['share']:.1%}",
            str(each["index"]),
            each["label"] or "",
        )
        for each in summary.get("top", ())
    ]
    print_table(rows, left=3)


def save(
    results: Mapping[str, vk.Tensor], path: Path, scaling: Scaling | None, real: bool
) -> list[str]:
    """Write the results in the format that the suffix names, and return the files' paths."""
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".npz"):
        from vkops._cli.images import write_image

        write_image(path, _pixels(next(iter(results.values())), scaling))
        return [str(path)]
    arrays = [_real(result) if real else result.numpy() for result in results.values()]
    if suffix == ".npz":
        with path.open("wb") as file:
            np.savez(file, *arrays)
        return [str(path)]
    paths = [path, *(path.with_suffix(f".{i}{path.suffix}") for i in range(1, len(arrays)))]
    for target, array in zip(paths, arrays, strict=True):
        with target.open("wb") as file:
            np.save(file, array)
    return list(map(str, paths))


def _pixels(result: vk.Tensor, scaling: Scaling | None) -> Array:
    axes = image_axes(result.shape) or "nhwc"
    one_row = axes == "hwc" and result.shape[0] == 1  # as a detector's list of boxes is
    if len(axes) != result.ndim or one_row or not result.size:
        raise ArgumentError(f"a result of shape {result.shape} is no image; save it as .npy")
    stored = result.dtype.itemsize == 1 and result.dtype.kind != "b" and scaling is None
    values = result.numpy() if stored else _real(result)
    values = values[0] if "n" in axes else values
    image = np.moveaxis(values, 0, -1) if axes == "nchw" else np.atleast_3d(values)
    if image.shape[-1] > MOST_CHANNELS:
        return _coloured(image.argmax(-1))
    if _holds_classes(result) and image.shape[-1] == 1:
        return _coloured(image[..., 0])
    if stored:
        return np.asarray(image.astype(int) + (128 if result.dtype == INT8 else 0), np.uint8)
    image = np.nan_to_num(image.astype(np.float64), posinf=0, neginf=0)
    if scaling is None:
        gain = 255 / (np.ptp(image) or 1)
        scaling = Scaling((-gain * image.min(),), (gain,))
    return np.asarray(scaling.pixels(image).round().clip(0, 255), np.uint8)


def _coloured(classes: Array) -> Array:
    """A colour for each class, and black for class 0."""
    hues = (colorsys.hsv_to_rgb(i * _GOLDEN_RATIO % 1, 0.7, 255 * bool(i)) for i in range(256))
    return np.asarray(np.array(list(hues), np.uint8)[classes % 256])
