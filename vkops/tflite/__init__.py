"""Run .tflite models on any Vulkan device. It needs the extra `vkops[tflite]`."""

from vkops.tflite._model import Model, load

__all__ = ["Model", "load"]
