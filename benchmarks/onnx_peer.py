"""ONNX Runtime as a peer, on its CPU provider and on its WebGPU one."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime

import vkops as vk
from vkops._dtypes import Array, is_float

# onnxruntime-webgpu has the same module name as onnxruntime, so `make bench` installs it apart.
WEBGPU_FOLDER = Path(__file__).parents[1] / ".venv" / "onnxruntime-webgpu"
_PIXELS, _TOKENS = 224, 64


def inputs_of(path: Path) -> list[Array]:
    """Symbolic sizes are those of one image or one sentence. Integers are 1, which suits masks."""
    rng, arrays = np.random.default_rng(0), []
    for slot in vk.onnx.load(path)._inputs:
        shape, dtype = list(slot.spec.shape), slot.spec.dtype
        for axis in filter(None, slot.free_axes):
            shape[axis] = _TOKENS if len(shape) != 4 else 3 if axis == 1 else _PIXELS
        values = rng.standard_normal(shape) if is_float(dtype) else np.ones(shape)
        arrays.append(values.astype(dtype))
    return arrays


def on_provider(provider: str, path: Path, inputs: Sequence[Array]) -> Callable[[], list[Array]]:
    name = f"{provider}ExecutionProvider"
    session = onnxruntime.InferenceSession(path, providers=[name])
    if name not in session.get_providers():
        raise RuntimeError(f"{name} is missing, or found no driver in VK_DRIVER_FILES")
    feeds = {each.name: x for each, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: list(session.run(None, feeds))
