"""The host works out ops on small values that it knows: constants, shapes, and what they lead to.

It runs the format's own function for the op, with NumPy in place of vkops. Where the two might
differ, as on a division by 0 or an index out of range, NumPy raises and the device runs the op.
"""

from collections.abc import Callable, Hashable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from vkops._arguments import activation_bounds
from vkops._cache import BoundedCache
from vkops._dtypes import Array, at_least_float32, integer_range, is_float, is_integer
from vkops._errors import LimitError
from vkops._kernels.fixed_point import stored_bounds
from vkops._keys import value_key
from vkops._model.graph import Graph
from vkops._model.operators import Operator, Visit
from vkops._model.signatures import Signatures
from vkops._ops.validation import validate_pure
from vkops._spec import MAX_RANK, Spec

MAX_HOST_ELEMENTS = 2**10  # of a shape, a list of axes, or anything that they are computed from
_MOST_CHECKED = 1024

_SAME_IN_NUMPY = """add subtract multiply divide floor_divide remainder maximum minimum power abs
negative sign copysign square floor ceil round clip bitwise_xor right_shift equal not_equal less
less_equal greater greater_equal logical_and logical_or logical_not where reshape squeeze
expand_dims transpose moveaxis flip tile broadcast_to concatenate stack split pad take arange zeros
full max min any all argmax argmin sum prod cumulative_sum""".split()


def _in_numpy(name: str) -> Callable[..., Array]:
    def function(*args: Any, activation: Any = None, out_quant: None = None, **kwargs: Any) -> Any:
        result = getattr(np, name)(*args, **kwargs)
        if activation is None:
            return result
        bounds = activation_bounds(activation)
        is_real = is_float(result.dtype)
        return np.clip(result, *(bounds if is_real else stored_bounds(bounds, None, result.dtype)))

    return function


@np.errstate(all="ignore")
def _astype(x: Array, dtype: DTypeLike) -> Array:
    """Floats saturate on their way to integers, and NaN gives 0."""
    if not (is_float(x.dtype) and is_integer(np.dtype(dtype))):
        return np.asarray(x).astype(dtype)
    lowest, highest = np.array(integer_range(np.dtype(dtype)), dtype)
    inside = np.nan_to_num(x).astype(dtype)
    return np.where(x <= lowest, lowest, np.where(x >= highest, highest, inside))


def _mean(x: Array, axis: Any = None, keepdims: bool = False, out_quant: None = None) -> Any:
    """Of no elements it divides by 0, where np.mean would warn."""
    total, count = (np.sum(each, axis, float, keepdims=keepdims) for each in (x, np.ones_like(x)))
    return total / count


HOST_OPS = SimpleNamespace(
    **{name: _in_numpy(name) for name in _SAME_IN_NUMPY},
    astype=_astype,
    sqrt=lambda x: np.sqrt(x, dtype=float),
    squared_difference=lambda a, b, **_: np.square(a - b),
    mean=_mean,
    gather_nd=lambda x, indices: x[tuple(np.moveaxis(indices, -1, 0))],
)


class Demand(NamedTuple):
    """The slots of a graph whose values the host needs. A trace serves one set of such values."""

    static: frozenset[int]  # ops take these as shapes, axes or conditions
    sources: frozenset[int]  # shapes and axes are computed from these

    def wants(self, slot: int, value: Any) -> bool:
        """A source may also be data, as a mask is whose sum is a length; so it must look a size."""
        if getattr(value, "quant", None) is not None or value.size > MAX_HOST_ELEMENTS:
            return False
        is_size = is_integer(value.dtype) and value.ndim <= 1 and value.size <= MAX_RANK
        return slot in self.static or (is_size and slot in self.sources)


def demand(graph: Graph, operators: Mapping[str, Operator]) -> Demand:
    static: set[int] = set()
    sources: set[int] = set()
    for node in reversed(graph.nodes):
        operator = operators[node.op]
        own = {x for at, x in enumerate(node.operands) if at in operator.static and x is not None}
        static |= own
        if not node.subgraphs:  # a condition has two values, but what it is computed from has many
            sources |= own
        if operator.on_host and not sources.isdisjoint(node.results):
            sources.update(node.reads)
    return Demand(frozenset(static), frozenset(sources))


class Host:
    """Works out the ops of one network."""

    def __init__(self, signatures: Signatures) -> None:
        self._signatures = signatures
        self._specs: BoundedCache[Hashable, Any] = BoundedCache(_MOST_CHECKED)

    def results(self, operator: Operator, visit: Visit) -> list[Array] | None:
        """An op's results, if the host can work them out."""
        node, arrays = visit.node, visit.known
        if not operator.on_host:
            return None
        for slot, array in zip(node.operands, arrays, strict=True):
            if slot is not None and (array is None or array.size > MAX_HOST_ELEMENTS):
                return None
        if (specs := self._checked(operator, visit)) is None:
            return None
        try:
            with np.errstate(all="raise", under="ignore"):
                results = operator.results(visit._replace(ops=HOST_OPS), [*map(_widened, arrays)])
                pairs = zip(results, specs, strict=True)
                return [np.asarray(x).astype(spec.dtype) for x, spec in pairs]
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            return None

    def _checked(self, operator: Operator, visit: Visit) -> Any:
        """Tensors without data show the errors and sizes that NumPy would not refuse, and the
        dtypes."""
        node, static = visit.node, operator.static
        key = (
            self._signatures.of(node),
            *[
                x if x is None else value_key(x) if at in static else (x.shape, x.dtype)
                for at, x in enumerate(visit.known)
            ],
        )
        if (specs := self._specs.get(key)) is not None:
            return specs
        declared = (visit.slots[x] for x in (*node.reads, *node.results) if x in visit.slots)
        if any(slot.spec.quant is not None for slot in declared):
            return None
        operands = [
            x if x is None or at in static else Spec(x.shape, x.dtype)
            for at, x in enumerate(visit.known)
        ]
        status = validate_pure(lambda xs: [*map(small, operator.results(visit, xs))], operands)
        return self._specs.remember(key, status.output)


def _widened(x: Array | None) -> Array | None:
    """The device works on 16-bit floats in float32."""
    return x.astype(at_least_float32(x.dtype)) if x is not None and is_float(x.dtype) else x


def small(value: Any) -> Any:
    """An array or tensor, if shape arithmetic may use one that large."""
    if value.size > MAX_HOST_ELEMENTS:
        raise LimitError(
            f"shape {value.shape} is past the limit of {MAX_HOST_ELEMENTS:,} elements for a "
            "shape, axes or sizes"
        )
    return value
