"""Reads the preprocessor_config.json that Hugging Face's models come with."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vkops._cli.run_inputs import Scaling
from vkops._errors import ArgumentError

_NAME = "preprocessor_config.json"


@dataclass(frozen=True)
class Preprocessor:
    scaling: Scaling | None = None
    size: tuple[int, int] | None = None  # of images, where the model leaves that open
    rate: int | None = None  # of sound, in samples a second

    @classmethod
    def beside(cls, model: Path) -> "Preprocessor":
        """From the model's folder, or from the one above if that is a repository's `onnx`."""
        folders = model.absolute().parents[: 1 + (model.absolute().parent.name == "onnx")]
        for path in (folder / _NAME for folder in folders if (folder / _NAME).is_file()):
            try:
                config = json.loads(path.read_bytes())
                rate = config.get("sampling_rate")
                return cls(_scaling(config, str(path)), _size(config), rate and int(rate))
            except (
                ValueError,
                TypeError,
                AttributeError,
                ArithmeticError,
                RecursionError,
            ) as error:
                raise ArgumentError(f"{path} is damaged ({error}); mend it or move it") from None
        return cls()


def _scaling(config: dict[str, Any], source: str) -> Scaling | None:
    if not config.keys() & {"image_mean", "do_rescale", "rescale_factor", "do_flip_channel_order"}:
        return None
    factor = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
    normalizes = config.get("do_normalize", "image_mean" in config)
    if normalizes and not config.keys() >= {"image_mean", "image_std"}:
        return None  # it counts on the defaults of a class in the library
    given = (config["image_mean"], config["image_std"]) if normalizes else (0, 1)
    mean, std = (
        tuple(x / factor for x in (each if isinstance(each, list) else [each])) for each in given
    )
    if not all(std) or not math.isfinite(sum(mean + std)):
        raise ValueError("its mean and std must be finite, and the std not 0")
    return Scaling(mean, std, source, bool(config.get("do_flip_channel_order")))


def _size(config: dict[str, Any]) -> tuple[int, int] | None:
    size = (config.get("do_center_crop", True) and config.get("crop_size")) or config.get("size")
    if isinstance(size, dict):
        size = (
            size.get("height", size.get("shortest_edge")),
            size.get("width", size.get("shortest_edge")),
        )
    sides = tuple(size) if isinstance(size, list | tuple) else (size, size)
    is_size = len(sides) == 2 and all(isinstance(side, int) and 0 < side < 10**4 for side in sides)
    return (sides[0], sides[1]) if is_size else None
