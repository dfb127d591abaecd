"""Develop a camera sensor's raw data into a photo, with code that is written for NumPy.

`develop` takes the module to use, `numpy` or `vkops`, and nothing else in it differs.
"""

import argparse
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy
from PIL import Image

import vkops

BLACK, WHITE = 64, 1023  # the sensor's readings in the dark, and when it is full
SENSOR_TO_SRGB = [[1.6, -0.4, -0.2], [-0.3, 1.5, -0.2], [0.0, -0.5, 1.5]]


def develop(np: ModuleType, raw: Any) -> Any:
    """`raw` is uint16, in squares of red, green; green, blue. The photo is uint8 RGB."""
    light = np.clip((raw.astype(np.float32) - BLACK) / (WHITE - BLACK), 0, 1)

    # Each pixel has one colour. Estimate the others from its neighbours.
    rgb = np.zeros((*raw.shape, 3), dtype=np.float32)
    rgb[0::2, 0::2, 0] = light[0::2, 0::2]
    rgb[0::2, 1::2, 1] = light[0::2, 1::2] / 2
    rgb[1::2, 0::2, 1] = light[1::2, 0::2] / 2
    rgb[1::2, 1::2, 2] = light[1::2, 1::2]
    rgb = np.pad(rgb, ((1, 1), (1, 1), (0, 0)), mode="reflect")
    rgb = rgb[1:-1] + (rgb[:-2] + rgb[2:]) / 2
    rgb = rgb[:, 1:-1] + (rgb[:, :-2] + rgb[:, 2:]) / 2

    # Balance white, as if the scene were grey on average.
    for channel in (0, 2):
        rgb[..., channel] *= rgb[..., 1].mean() / rgb[..., channel].mean()

    rgb = np.einsum("hwc,kc->hwk", rgb, np.array(SENSOR_TO_SRGB, dtype=np.float32))
    rgb /= np.percentile(rgb, 99)
    rgb[rgb < 0] = 0
    rgb[rgb > 1] = 1
    srgb = np.where(rgb < 0.0031308, 12.92 * rgb, 1.055 * rgb ** (1 / 2.4) - 0.055)
    return np.rint(srgb * 255).astype(np.uint8)


def simulated_raw(photo: Image.Image) -> Any:
    """What a sensor with a green cast would have recorded of this scene."""
    light = (numpy.asarray(photo.convert("RGB")) / 255) ** 2.2
    light = light @ numpy.linalg.inv(SENSOR_TO_SRGB).T * [0.5, 0.9, 0.6]
    rows, columns = numpy.indices(light.shape[:2])
    mosaic = light[rows, columns, rows % 2 + columns % 2]
    return (BLACK + mosaic * (WHITE - BLACK)).astype(numpy.uint16)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="a photo, from which the raw data is simulated")
    parser.add_argument("--output", type=Path, default=Path("developed.png"))
    arguments = parser.parse_args()
    try:
        with Image.open(arguments.image) as image:
            raw = simulated_raw(image)
    except OSError as error:
        parser.error(str(error))

    on_host = develop(numpy, raw)
    on_device = develop(vkops, vkops.asarray(raw)).numpy()
    difference = numpy.abs(on_device.astype(int) - on_host).max()
    print(f"{vkops.default_device().name} and NumPy differ by at most {difference} of 255")
    Image.fromarray(on_device).save(arguments.output)
    print(f"saved {arguments.output}")


if __name__ == "__main__":
    main()
