"""Takes from a decomposition what is left open: the order of its values, and its vectors' signs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vkops._dtypes import Array


def _terms(left: Array, right: Array) -> Array:
    """Each column's product with its row, in which their signs cancel."""
    return np.asarray(left.mT[..., None] * right[..., None, :])


def _values(found: Any) -> Array:
    return np.sort(np.asarray(found))


def _pairs(found: Any) -> tuple[Array, Array]:
    values, vectors = map(np.asarray, found)
    vectors = np.take_along_axis(vectors, values.argsort()[..., None, :], -1)
    return _values(values), _terms(vectors, vectors.conj().mT)


def _triples(found: Any) -> tuple[Array, Array]:
    left, values, right = map(np.asarray, found)
    return values, _terms(left[..., : values.shape[-1]], right[..., : values.shape[-1], :])


STANDARD_FORMS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("linalg.eigvals", "roots"), _values),
    **dict.fromkeys(("linalg.eig", "linalg.eigh"), _pairs),
    "linalg.svd": _triples,
}
