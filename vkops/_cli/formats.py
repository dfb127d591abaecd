"""Loads a model by its file's suffix."""

from collections.abc import Sequence
from pathlib import Path

import vkops as vk
from vkops._errors import ArgumentError
from vkops._model.model import Model


def load_model(
    path: Path, outputs: Sequence[str] | None = None, signature: str | None = None
) -> Model:
    if path.suffix.lower() != ".onnx":
        return vk.tflite.load(path, outputs=outputs, signature=signature)
    if signature is not None:
        raise ArgumentError("an .onnx model has no signatures; leave --signature out")
    return vk.onnx.load(path, outputs=outputs)
