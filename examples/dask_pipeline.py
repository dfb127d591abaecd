"""Run a quantized pipeline over a Dask array, with one device to each worker process."""

import argparse
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import vkops as vk
from vkops.testing import Quantized, assert_matches, reference

SIDE, FEATURES, IMAGES_PER_BLOCK = 32, 8, 2
FILTERS = Quantized(
    np.random.default_rng(0).integers(-127, 128, (FEATURES, 3, 3, 3), np.int8), vk.Quant(1 / 256)
)


def features(ops: ModuleType, images: Any, filters: Any) -> Any:
    """`ops` is vkops or its NumPy reference. The images are [n, side, side, 3], from 0 to 1."""
    x = ops.quantize(images, vk.Quant.from_range(0, 1, "int8"), "int8")
    out_quant = vk.Quant.from_range(0, 3, "int8")
    x = ops.conv2d(x, filters, padding="same", activation="relu", out_quant=out_quant)
    return ops.max_pool2d(x, 2)


@vk.compile
def device_features(images: vk.Tensor) -> vk.Tensor:
    """It pickles as its function, and each worker traces that for its own device."""
    result: vk.Tensor = features(vk, images, vk.asarray(FILTERS.stored, quant=FILTERS.quant))
    return result


def on_block(block: NDArray[np.float32], compiled: Callable[..., vk.Tensor]) -> NDArray[np.int8]:
    return compiled(block).numpy()


def choose_device(choice: str) -> str:
    os.environ["VKOPS_DEVICE"] = choice
    return vk.default_device().name


def distributed_features(images: NDArray[np.float32], choices: Sequence[str]) -> Any:
    """Dask spawns its workers, as vkops needs: a forked child cannot use Vulkan."""
    cluster = LocalCluster(
        n_workers=len(choices),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        for number, (worker, choice) in enumerate(zip(client.nthreads(), choices, strict=True)):
            name = client.run(choose_device, choice, workers=[worker])[worker]
            print(f"worker {number}: {name}")
        blocks = da.from_array(images, chunks=(IMAGES_PER_BLOCK, -1, -1, -1))
        return blocks.map_blocks(
            on_block,
            device_features,
            chunks=(blocks.chunks[0], SIDE // 2, SIDE // 2, FEATURES),
            meta=np.empty((0, 0, 0, 0), np.int8),
        ).compute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="*", help="as in VKOPS_DEVICE; default: every device")
    parser.add_argument("--images", type=int, default=64, help="default: 64")
    arguments = parser.parse_args()
    if arguments.images < 1:
        parser.error("--images must be at least 1")
    images = np.random.default_rng(1).random((arguments.images, SIDE, SIDE, 3), np.float32)
    try:
        choices = arguments.devices or [str(index) for index in range(len(vk.devices()))]
        result = distributed_features(images, choices)
    except vk.VkopsError as error:
        parser.exit(1, f"error: {error}\n")
    assert_matches(result, features(reference, images, FILTERS).stored)
    print(f"exact: all {result.nbytes:,} bytes equal the NumPy reference")


if __name__ == "__main__":
    main()
