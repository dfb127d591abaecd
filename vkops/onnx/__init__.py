"""Run .onnx models on any Vulkan device. It needs the extra `vkops[onnx]`."""

import importlib.util as _util

if _util.find_spec("onnx") is None:
    raise ModuleNotFoundError(
        'reading a model needs the onnx package; run `pip install "vkops[onnx]"`', name="onnx"
    )

from vkops.onnx._model import Backend, Model, load

__all__ = ["Backend", "Model", "load"]
