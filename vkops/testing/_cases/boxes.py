"""Non-max suppression, on every dtype that it takes."""

from collections.abc import Iterator

import numpy as np

from vkops._dtypes import BOOL, DTYPES, QUANTIZED_DTYPES
from vkops.testing._case import Case, random_quantized

_OPTIONS = {"max_outputs": 20, "iou_threshold": 0.2, "score_threshold": 0}


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for dtype in DTYPES:
        if dtype != BOOL:
            args = tuple(rng.uniform(0, 99, shape).astype(dtype) for shape in ((301, 4), (3, 301)))
            yield Case("non_max_suppression", dtype.name, args, _OPTIONS)
    for dtype in QUANTIZED_DTYPES:
        stored = tuple(random_quantized(rng, shape, dtype) for shape in ((301, 4), (3, 301)))
        yield Case("non_max_suppression", f"quantized {dtype}", stored, _OPTIONS)
