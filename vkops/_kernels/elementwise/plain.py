"""Steps on plain floats and integers."""

from collections.abc import Sequence

import numpy as np

from vkops._arguments import UNBOUNDED
from vkops._dtypes import DType
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Source, Step
from vkops._kernels.fixed_point import stored_bounds


def plain_step(
    op: Op,
    sources: Sequence[Source],
    dtype: DType,
    bounds: tuple[float, float] = UNBOUNDED,
    saturates: bool = False,
) -> Step:
    """`op` in float32 if a source or the result is a float, and otherwise in exact integers."""
    in_float = dtype.kind == "f" or any(source.dtype.kind == "f" for source in sources)
    clamps = bounds != UNBOUNDED
    parameters: tuple[int | float, ...] = ()
    if clamps and in_float:
        with np.errstate(over="ignore", under="ignore"):
            parameters = tuple(np.array(bounds, np.float32).tolist())
    elif clamps:
        parameters = stored_bounds(bounds, None, dtype)
    domain = Domain.FLOAT if in_float else Domain.INTEGER
    return Step(op, domain, tuple(sources), dtype, parameters, saturates and not in_float, clamps)
