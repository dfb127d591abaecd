"""Reads and writes WAV files, and lays their samples out as a model takes and gives them."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from vkops._dtypes import INT16, Array
from vkops._errors import ArgumentError
from vkops._model.graph import Slot

_MOST_CHANNELS = 8


def read_sound(path: Path, file: BinaryIO, slot: Slot) -> tuple[Array, int]:
    """The samples in the input's shape, and their rate. They span -1 to 1, or all of int16."""
    try:
        frames, rate = soundfile.read(file, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise ArgumentError(
            f"cannot read {path}: {getattr(error, 'error_string', error)}"
        ) from None
    shape = list(slot.spec.shape)
    open_axes = [axis for axis in slot.free_axes if axis or len(shape) == 1]
    long = [axis for axis, size in enumerate(shape) if size > _MOST_CHANNELS]
    channels = [axis for axis, size in enumerate(shape) if 1 < size <= _MOST_CHANNELS]
    if len(long) > 1 or len(channels) > 1 or not (long or open_axes):
        raise ArgumentError(
            f"input {slot.name!r} has shape {slot.sizes}, which is no sound's; if it takes a "
            "spectrogram, pass that as a .npy file"
        )
    time = (long or open_axes)[-1]
    if long and len(frames) > shape[time]:
        raise ArgumentError(
            f"{path} has {len(frames):,} samples, and input {slot.name!r} takes {shape[time]:,}; "
            "cut it into pieces"
        )
    shape[time], wanted = max(shape[time], len(frames)), shape[channels[0]] if channels else 1
    if wanted != frames.shape[1]:
        frames = frames.mean(1, keepdims=True).repeat(wanted, 1)
    frames = np.pad(frames, [(0, shape[time] - len(frames)), (0, 0)])
    if slot.spec.dtype == INT16 and slot.spec.quant is None:
        frames = (frames * 2**15).round().clip(-(2**15), 2**15 - 1).astype(INT16)
    return (frames.T if channels and channels[0] < time else frames).reshape(shape), rate


def write_sound(path: Path, values: Array, rate: int | None) -> None:
    """Floats are saved as floats, so that none is clipped."""
    frames = np.atleast_1d(values.squeeze())
    frames = frames.T if frames.ndim == 2 and len(frames) < frames.shape[1] else frames
    is_sample = frames.dtype == INT16 or frames.dtype.kind == "f"
    if not is_sample or frames.ndim > 2 or max(frames.shape[1:], default=1) > _MOST_CHANNELS:
        raise ArgumentError(f"{values.dtype} of shape {values.shape} is no sound; save it as .npy")
    if rate is None:
        raise ArgumentError(f"{path} needs its samples a second; give them, as in --rate 16000")
    with path.open("wb") as file:
        if frames.dtype == INT16:
            soundfile.write(file, frames, rate, "PCM_16", format="WAV")
        else:
            soundfile.write(file, frames.astype(np.float32), rate, "FLOAT", format="WAV")
