"""Random calls of attention."""

from typing import Any

import numpy as np

from vkops._arguments import Shape
from vkops.testing._case import Case


def attention_tolerance(dtype: str) -> dict[str, float]:
    """For operands of about 1. Cooperative matrices round the weights to float16."""
    return {"ulp": 1, "atol": 1e-3 if dtype == "float16" else 5e-6}


def attention_case(
    rng: np.random.Generator,
    dtype: str,
    q: Shape,
    k: Shape,
    value_size: int | None = None,
    **keywords: Any,
) -> Case:
    v = (*k[:-1], k[-1] if value_size is None else value_size)
    operands = tuple(rng.standard_normal(shape, np.float32).astype(dtype) for shape in (q, k, v))
    return Case("attention", dtype, operands, keywords, attention_tolerance(dtype))
