"""Cluster points by k-means, with code that is written for NumPy.

`kmeans` takes the module to use, `numpy` or `vkops`, and nothing else in it differs.
"""

from types import ModuleType
from typing import Any

import numpy

import vkops


def kmeans(np: ModuleType, points: Any, k: int, most_rounds: int = 50) -> tuple[Any, Any]:
    """The `k` centres, and the number of each point's nearest one."""
    # Start from points that are far from each other.
    centres = np.zeros((k, points.shape[1]), dtype=points.dtype)
    nearest = np.full(len(points), np.inf, dtype=points.dtype)
    for number in range(k):
        centres[number] = points[np.argmax(nearest)]
        nearest = np.minimum(nearest, np.linalg.norm(points - centres[number], axis=1))

    for _ in range(most_rounds):
        labels = np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)
        counts = np.bincount(labels, minlength=k)
        sums = np.zeros_like(centres)
        np.add.at(sums, labels, points)
        before, filled = centres.copy(), counts > 0
        centres[filled] = sums[filled] / counts[filled, None]
        if np.allclose(centres, before):
            break
    return centres, labels


def main() -> None:
    rng = numpy.random.default_rng(0)
    blobs = rng.uniform(-10, 10, (8, 16))
    points = (rng.choice(blobs, 20_000) + rng.standard_normal((20_000, 16))).astype("float32")

    host_centres, host_labels = kmeans(numpy, points, len(blobs))
    centres, labels = kmeans(vkops, vkops.asarray(points), len(blobs))
    agreeing = int((labels == host_labels).sum())
    print(f"{vkops.default_device().name} and NumPy agree on {agreeing} of {len(points)} labels")
    print(f"their centres differ by at most {abs(centres - host_centres).max():.5f}")


if __name__ == "__main__":
    main()
