"""One small call of every op on every dtype, in the families that `vkops check` reports."""

import numpy as np

from vkops.testing._case import Case
from vkops.testing._cases import (
    along_axes,
    composites,
    dispatches,
    elementwise,
    layout,
    networks,
    products,
    random,
    science,
)

_FAMILIES = {
    "composites": composites.cases,
    "complex": science.complex_cases,
    "dispatches": dispatches.cases,
    "elementwise": elementwise.cases,
    "fft": science.fft_cases,
    "indexing": layout.indexing_cases,
    "layout": layout.layout_cases,
    "linalg": science.linalg_cases,
    "networks": networks.cases,
    "products": products.products_cases,
    "random": random.cases,
    "reduce": along_axes.reduce_cases,
    "scan": along_axes.scan_cases,
    "sort": along_axes.sort_cases,
    "statistics": along_axes.statistics_cases,
    "tiles": products.tiles_cases,
}


def families() -> list[str]:
    return list(_FAMILIES)


def family_cases(family: str, seed: int = 0) -> list[Case]:
    """A family's cases. The seed alone decides their data, so that any one can be made again."""
    return list(_FAMILIES[family](np.random.default_rng(seed)))


def all_cases(seed: int = 0) -> list[Case]:
    return [case for family in families() for case in family_cases(family, seed)]
