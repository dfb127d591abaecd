"""The constants of a transform. They are worked out in float64, and rounded once."""

import numpy as np

from vkops._dtypes import Array
from vkops._kernels.fft.codes import Fft

_QUARTER_TURNS = np.array([1, -1j, -1, 1j])


def roots(powers: Array, order: int) -> Array:
    """`exp(-2 pi i powers / order)`. Angles within an eighth of a turn keep it accurate."""
    quarters = (8 * powers + order) // (2 * order)
    rest = (4 * powers - quarters * order) / order * (np.pi / 2)
    return np.asarray((np.cos(rest) - 1j * np.sin(rest)) * _QUARTER_TURNS[quarters % 4])


def long_roots(order: int) -> dict[str, Array]:
    return {
        "fine_roots": roots(np.arange(min(Fft.FINE_ROOTS, order)), order),
        "coarse_roots": roots(np.arange(0, order, Fft.FINE_ROOTS), order),
    }


def chirp_and_filter(points: int, padded: int) -> tuple[Array, Array]:
    """For Bluestein's method: `exp(pi i k^2 / points)`, and the spectrum that convolves with it."""
    chirp = roots(np.arange(points) ** 2 % (2 * points), 2 * points).conj()
    taps = np.concatenate([chirp, np.zeros(padded - 2 * points + 1), chirp[:0:-1]])
    return chirp, np.fft.fft(taps, norm="forward")
