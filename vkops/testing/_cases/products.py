"""One small call of each product, for each kind of operands."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vkops.testing._case import Case
from vkops.testing._products import KINDS, SIXTEEN_BY_EIGHT, Kind, random_case

_OTHER_KINDS = (Kind("int16", "int16"), Kind("uint16", "uint16"), Kind("bfloat16", "bfloat16"))


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for kind in (*KINDS.values(), *_OTHER_KINDS, SIXTEEN_BY_EIGHT):
        image, same = (2, 7, 6, 16), {"padding": "same"}
        for case in (
            random_case(rng, "matmul", kind, (2, 37, 48), (2, 48, 20), (20,)),
            random_case(rng, "linear", kind, (2, 45), (7, 45), (7,)),
            random_case(rng, "conv2d", kind, image, (12, 3, 3, 16), (12,), **same),
            random_case(rng, "depthwise_conv2d", kind, image, (1, 3, 3, 16), (16,), **same),
            random_case(rng, "conv2d_transpose", kind, image, (12, 3, 3, 16), (12,), stride=2),
            random_case(rng, "conv1d", kind, (2, 42, 16), (12, 9, 16), (12,), **same),
            random_case(rng, "conv1d_transpose", kind, (2, 42, 16), (12, 9, 16), (12,), stride=2),
        ):
            yield case
            if kind.quantized and case.op == "conv2d":
                yield replace(case, kwargs={**case.kwargs, "rounding": "xnnpack"})
