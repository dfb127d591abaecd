"""Blend a photo with its own transpose in int8 on a Vulkan device, and check every byte."""

import argparse
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkops as vk
from vkops._cli.images import read_image, write_image
from vkops._cli.options import plain
from vkops.testing import assert_matches, reference

BLOCK = 4
BORDER = 8


def blend(ops: ModuleType, photo: Any) -> Any:
    """`ops` is vkops or its NumPy reference. The photo is [1, side, side, 3], from 0 to 1."""

    def dimmed(weight: float) -> Any:
        quant = vk.Quant.from_range(0, weight, "int8")
        return ops.quantize(ops.multiply(photo, np.float32(weight)), quant, "int8")

    mirrored = ops.transpose(dimmed(0.35), (0, 2, 1, 3))
    blended = ops.add(dimmed(0.65), mirrored, out_quant=vk.Quant.from_range(0, 1, "int8"))
    frame = (BORDER, BORDER + -photo.shape[1] % BLOCK)  # to a whole number of blocks
    framed = ops.pad(blended, ((0, 0), frame, frame, (0, 0)))
    blocks = ops.space_to_depth(framed, BLOCK)
    return ops.dequantize(ops.depth_to_space(blocks, BLOCK))


def central_square(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Only a square has the shape of its transpose."""
    height, width, _ = pixels.shape
    side = min(height, width)
    return pixels[(height - side) // 2 :, (width - side) // 2 :][:side, :side]


def sample_photo() -> Path:
    import matplotlib

    return Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")


def timed_blend(photo: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
    start = time.perf_counter()
    result = blend(vk, vk.asarray(photo)).numpy()
    return result, (time.perf_counter() - start) * 1000


def demonstrate(source: Path, target: Path) -> None:
    pixels = read_image(source)
    photo = np.divide(central_square(pixels)[None], 255, dtype=np.float32)
    height, width, _ = pixels.shape
    part = "" if height == width else f", its central {photo.shape[1]} x {photo.shape[1]}"
    print(f"photo:  {plain(str(source))} ({width} x {height}{part})")
    print(f"device: {vk.default_device().name}")

    _, first = timed_blend(photo)
    result, later = timed_blend(photo)
    print(f"time:   {later:.1f} ms with upload and readback ({first:.0f} ms the first time)")

    assert_matches(result, blend(reference, photo), bitwise=True)
    print(f"exact:  yes, all {result.nbytes:,} bytes equal the NumPy reference")
    write_image(target, (result[0] * 255).round().astype(np.uint8))
    print(f"saved:  {plain(str(target))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="default: matplotlib's sample photo")
    parser.add_argument("--output", type=Path, default=Path("demo.png"), help="default: demo.png")
    arguments = parser.parse_args()
    try:
        demonstrate((arguments.image or sample_photo()).expanduser(), arguments.output)
    except AssertionError as mismatch:
        sys.exit(f"exact:  NO, {mismatch}")
    except vk.VkopsError as error:
        sys.exit(f"error: {plain(str(error))}")


if __name__ == "__main__":
    main()
