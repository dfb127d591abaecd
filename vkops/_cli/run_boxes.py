"""Lists and draws a detector's boxes for `vkops run`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import vkops as vk
from vkops._cli.labels import Labels, OwnLabels
from vkops._cli.output import plain, print_table
from vkops._cli.run_inputs import Input, image_axes
from vkops._cli.run_outputs import Listing, coloured, json_number, real_values
from vkops._errors import ArgumentError
from vkops._model.graph import Graph

USUAL_MIN_SCORE = 0.25

_KEEP_VALUES = ("CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE")
_SIDES = ("left", "top", "right", "bottom")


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
