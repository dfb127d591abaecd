"""The generator of `vk.random`."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, Unpack

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import (
    Shape,
    ShapeLike,
    axis_index,
    broadcast_shapes,
    choice,
    flag,
    integer,
    integers,
    is_sequence,
    real,
)
from vkops._dtypes import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT32,
    Array,
    DType,
    as_dtype,
    at_least_float32,
    integer_range,
    is_float,
    is_signed,
)
from vkops._errors import ArgumentError, DTypeError, ShapeError
from vkops._kernels.codes import Law
from vkops._kernels.random import Draw, Rejection
from vkops._kernels.task import Task
from vkops._ops.checks import require, require_of
from vkops._ops.creation.from_data import asarray
from vkops._ops.decorators import Output, op
from vkops._ops.engine import apply_several
from vkops._ops.indexing.take import taken
from vkops._ops.math import unary
from vkops._ops.math.arithmetic import minimum
from vkops._ops.math.cumulative import cumsum
from vkops._ops.math.rounding import ceil
from vkops._ops.math.special import log
from vkops._ops.operands import as_tensor, device_of, has_values, host_array
from vkops._ops.sorting import argsort, count_nonzero, real_values, searchsorted, top_k
from vkops._ops.updating import assigning, become, target
from vkops._runtime.device import Device
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike
from vkops._tracing import is_validating, tracing

_FEW_KEYS = 256  # of 32 bits, two of which tie once in 130,000 draws
_SUM_SLACK = 0.01  # of probabilities, which a softmax in half precision may have given


class _Rule(NamedTuple):
    wording: str
    holds: Callable[[Any], Any]


_NOT_NEGATIVE = _Rule("not be negative", lambda x: ~(x < 0))
_POSITIVE = _Rule("be positive", lambda x: ~(x <= 0))
_CHANCE = _Rule("be from 0 to 1", lambda x: (x >= 0) & (x <= 1))
_COUNT = _Rule("be from 0 to 10^15", lambda x: (x >= 0) & (x <= np.float64(1e15)))


@op
def default_rng(
    seed: int | Sequence[int] | Generator | None = None, *, device: Device | None = None
) -> Generator:
    """A generator on `device`, or on the default one.

    `seed` is an integer that is not negative, or several. Without one, each generator differs.

    >>> rng = vk.random.default_rng(7)
    >>> rng.integers(1, 7, size=(2, 3)).shape
    (2, 3)
    """
    return seed if isinstance(seed, Generator) else Generator(seed, device=device)


def first_state(seed: int | Sequence[int] | None) -> Array:
    """A generator's key, and then its counter."""
    if seed is None and tracing() and not is_validating():
        raise ArgumentError(
            "a generator that a compiled function makes would draw the same values on each "
            "call; make it outside, and use it inside"
        )
    entropy = None if seed is None else integers("seed", seed, minimum=0)
    return np.pad(np.random.SeedSequence(entropy).generate_state(2), (0, 2))


class Generator:
    """Draws random tensors, with the methods of NumPy's generator but not its stream.

    A seed gives the same integers and uniform values on every device. A compiled function draws
    new values on each call. In every method, `size` is the result's shape.
    """

    def __init__(self, seed: int | Sequence[int] | None = None, *, device: Device | None = None):
        self._state = asarray(first_state(seed), device=device)

    @op
    def random(
        self, size: ShapeLike | None = None, dtype: DTypeLike = FLOAT64, **output: Unpack[Output]
    ) -> Tensor:
        """Floats from 0 up to, but never, 1.

        >>> bool(vk.random.default_rng(0).random(9).max() < 1)
        True
        """
        wanted = _float(dtype)
        if wanted == FLOAT64:
            return self._draw(Law.UNIFORM, _shape(size), FLOAT64)
        steps = 2 ** (ml_dtypes.finfo(wanted).nmant + 1)
        return self._draw(Law.UNIFORM, _shape(size), FLOAT32, steps).astype(wanted)

    @op
    def uniform(
        self, low: TensorLike = 0.0, high: TensorLike = 1.0, size: ShapeLike | None = None
    ) -> Tensor:
        """float64 values from `low` to `high`, which broadcast. Rounding can give `high` itself.

        >>> vk.random.default_rng(0).uniform([0, 10], [1, 20]).shape
        (2,)
        """
        start, end, shape = self._parameters(low, high, size)
        return self.random(shape) * (end - start) + start

    @op
    def standard_normal(
        self, size: ShapeLike | None = None, dtype: DTypeLike = FLOAT64, **output: Unpack[Output]
    ) -> Tensor:
        """Normal floats of mean 0 and standard deviation 1. Their last places vary by device."""
        wanted = _float(dtype)
        return self._draw(Law.NORMAL, _shape(size), at_least_float32(wanted)).astype(wanted)

    @op
    def normal(
        self, loc: TensorLike = 0.0, scale: TensorLike = 1.0, size: ShapeLike | None = None
    ) -> Tensor:
        """Normal float64 values of mean `loc` and standard deviation `scale`, which broadcast.

        >>> vk.random.default_rng(0).normal(5, 0, size=2).tolist()
        [5.0, 5.0]
        """
        _check_values("normal", "scale", scale, _NOT_NEGATIVE)
        mean, deviation, shape = self._parameters(loc, scale, size)
        return self.standard_normal(shape) * deviation + mean

    @op
    def exponential(self, scale: TensorLike = 1.0, size: ShapeLike | None = None) -> Tensor:
        """float64 waiting times of mean `scale`, which broadcasts.

        >>> vk.random.default_rng(0).exponential(0, size=2).tolist()
        [0.0, 0.0]
        """
        _check_values("exponential", "scale", scale, _NOT_NEGATIVE)
        _, mean, shape = self._parameters(0.0, scale, size)
        return self._waits(shape, FLOAT64) * mean

    @op
    def gamma(
        self, shape: TensorLike, scale: TensorLike = 1.0, size: ShapeLike | None = None
    ) -> Tensor:
        """float64 values of the gamma law, whose mean is `shape * scale`. Those broadcast."""
        _check_values("gamma", "shape", shape, _NOT_NEGATIVE)
        _check_values("gamma", "scale", scale, _NOT_NEGATIVE)
        form, factor, sizes = self._parameters(shape, scale, size)
        return ops.exp(self._rejecting(Law.LOG_GAMMA, sizes, form)) * factor

    @op
    def beta(self, a: TensorLike, b: TensorLike, size: ShapeLike | None = None) -> Tensor:
        """float64 values of the beta law, from 0 to 1 with the mean `a / (a + b)`."""
        _check_values("beta", "a", a, _POSITIVE)
        _check_values("beta", "b", b, _POSITIVE)
        *forms, shape = self._parameters(a, b, size)
        first, second = (self._rejecting(Law.LOG_GAMMA, shape, each) for each in forms)
        return ops.sigmoid(first - second)

    @op
    def poisson(self, lam: TensorLike = 1.0, size: ShapeLike | None = None) -> Tensor:
        """int64 counts of events, of which `lam` are expected.

        >>> vk.random.default_rng(0).poisson(0, size=2).tolist()
        [0, 0]
        """
        _check_values("poisson", "lam", lam, _COUNT)
        mean, _, shape = self._parameters(lam, 0.0, size)
        return self._rejecting(Law.POISSON, shape, mean).astype(INT64)

    @op
    def binomial(self, n: TensorLike, p: TensorLike, size: ShapeLike | None = None) -> Tensor:
        """int64 counts of the hits in `n` trials, each of which hits with the probability `p`.

        >>> vk.random.default_rng(0).binomial(5, [0, 1]).tolist()
        [0, 5]
        """
        _check_values("binomial", "n", n, _COUNT)
        _check_values("binomial", "p", p, _CHANCE)
        trials, chance, shape = self._parameters(n, p, size)
        return self._rejecting(Law.BINOMIAL, shape, trials // 1, chance).astype(INT64)

    @op
    def multivariate_normal(
        self,
        mean: TensorLike,
        cov: TensorLike,
        size: ShapeLike | None = None,
        check_valid: Literal["warn", "raise", "ignore"] = "warn",
        tol: float = 1e-8,
        *,
        method: Literal["svd", "eigh", "cholesky"] = "svd",
    ) -> Tensor:
        """Normal float64 vectors, in a last axis, with this `mean` and matrix of covariances.

        `check_valid` says what to do if `cov` is not symmetric and positive semidefinite, to within
        `tol`; a compiled function cannot warn. "cholesky" is the quickest `method`.
        """
        middle, spread = self._floats(mean), self._floats(cov)
        if middle.ndim != 1 or spread.shape != middle.shape * 2:
            raise ShapeError(f"cov of shape {spread.shape} is not square for mean's {middle.shape}")
        response = choice("check_valid", check_valid, ("warn", "raise", "ignore"))
        if choice("method", method, ("svd", "eigh", "cholesky")) == "cholesky":
            factor = ops.linalg.cholesky(spread)
        else:
            values, vectors = ops.linalg.eigh(spread)
            factor = vectors * ops.sqrt(abs(values))
            if response != "ignore":
                _check_covariances(ops.allclose(factor @ factor.T, spread, tol, tol), cov, response)
        return self.standard_normal((*_shape(size), middle.size)) @ factor.T + middle

    @op
    def integers(
        self,
        low: TensorLike,
        high: TensorLike | None = None,
        size: ShapeLike | None = None,
        dtype: DTypeLike = INT64,
        endpoint: bool = False,
    ) -> Tensor:
        """Integers from `low` up to `high`, or from 0 up to `low`, each exactly as likely.

        The upper end is among them only with `endpoint`. Bounds may be arrays, which broadcast; the
        chances are then equal to within one part in 2^32.

        >>> vk.random.default_rng(0).integers(3, 4, size=2).tolist()
        [3, 3]
        """
        wanted, shape = as_dtype(dtype), _shape(size)
        if is_float(wanted):
            raise DTypeError(f"{wanted} holds no integers; use uniform, or convert with astype")
        if any(is_sequence(end) or getattr(end, "ndim", 0) for end in (low, high)):
            start, stop = (0, low) if high is None else (low, high)
            return self._between(start, stop, size, wanted, flag("endpoint", endpoint))
        first = 0 if high is None else integer("low", low)
        end = integer("low", low) if high is None else integer("high", high)
        choices = end + flag("endpoint", endpoint) - first
        least, most = integer_range(wanted)
        if choices < 1:
            raise ArgumentError(f"there is no integer from {first} up to {end}")
        if first < least or first + choices - 1 > most:
            raise DTypeError(f"{first} up to {end} does not fit {wanted}; give a wider dtype=")
        if wanted.itemsize <= 4:
            word = INT32 if is_signed(wanted) else UINT32
            return self._draw(Law.INTEGER, shape, word, choices, first).astype(wanted)
        law, held = (Law.INTEGER, UINT32) if choices <= 2**32 else (Law.LONG_INTEGER, wanted)
        return self._draw(law, shape, held, choices).astype(wanted) + first

    @op
    def permutation(self, x: int | TensorLike, axis: int = 0) -> Tensor:
        """`x` with its slices along `axis` in random order. An integer stands for `arange(x)`.

        >>> vk.sort(vk.random.default_rng(0).permutation(3)).tolist()
        [0, 1, 2]
        """
        items, count = self._population(x, axis)
        order = argsort(self._keys(count))
        return order if items is None else taken(items, order, axis)

    def shuffle(self, x: Tensor, axis: int = 0) -> None:
        """Assign to `x` its own slices along `axis`, in random order.

        >>> x = vk.arange(3)
        >>> vk.random.default_rng(0).shuffle(x)
        >>> sorted(x.tolist())
        [0, 1, 2]
        """
        if not isinstance(x, Tensor):
            raise ArgumentError(f"x must be a tensor, not {type(x).__name__}; use permutation")
        x[...] = self.permutation(x, axis_index(axis, x.ndim))

    @op
    def choice(
        self,
        a: int | TensorLike,
        size: ShapeLike | None = None,
        replace: bool = True,
        p: TensorLike | None = None,
        axis: int = 0,
    ) -> Tensor:
        """Slices of `a` along `axis`, picked at random. An integer stands for `arange(a)`.

        Args:
            replace: whether one can be picked again.
            p: the probability of each, if they are not equal.

        >>> vk.random.default_rng(0).choice([4, 5, 6], size=2, p=[0, 1, 0]).tolist()
        [5, 5]
        """
        (items, count), shape = self._population(a, axis), _shape(size)
        wanted, repeats = math.prod(shape), flag("replace", replace)
        if count < (min(wanted, 1) if repeats else wanted):
            raise ArgumentError(f"cannot pick {wanted} of {count}; lower size, or replace them")
        chances = None if p is None else self._chances(p, count, 0 if repeats else wanted)
        if not repeats:
            # Of waiting times at these rates, the shortest come in the order of picks one by one.
            keys = self._keys(count) if chances is None else self._waits(count, FLOAT32) / chances
            picks = top_k(keys, wanted, largest=False).indices.reshape(shape)
        elif chances is None:
            picks = self.integers(max(count, 1), size=shape)
        else:
            # Sums of integers are the same on every device, and stay level where a chance is 0.
            ends = cumsum(ceil(chances * 2.0**31).astype(UINT32))
            spots = (self.random(shape, FLOAT32) * ends[-1].astype(FLOAT32)).astype(UINT32)
            picks = searchsorted(ends[:-1], minimum(spots, ends[-1] - 1), "right")
        return picks if items is None else taken(items, picks, axis)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            theirs = name[0] != "_" and hasattr(np.random.Generator, name)
            hint = "; draw with NumPy's generator, and pass that to vk.asarray" if theirs else ""
            raise AttributeError(f"'Generator' object has no attribute {name!r}{hint}")

    def _between(
        self, low: TensorLike, high: TensorLike, size: ShapeLike | None, dtype: DType, closed: bool
    ) -> Tensor:
        first, last = self._long(low), self._long(high) - int(not closed)
        shape = _broadcast(size, first, last)
        least, most = integer_range(dtype)
        fits = (first >= least) & (last <= min(most, 2**63 - 1)) & (first <= last)
        choices = (last - first).astype("uint64") + 1
        message = f"each pair of bounds must span from 1 to 2^32 integers, all of which fit {dtype}"
        require_of(fits & (choices - 1 < 2**32), (low, high), "integers", message)
        offsets = self.integers(2**64, size=shape, dtype="uint64") % choices
        return (first + offsets.astype("int64")).astype(dtype)

    def _long(self, bounds: TensorLike) -> Tensor:
        given = bounds if isinstance(bounds, Tensor) else host_array(bounds)
        if is_float(given.dtype) or getattr(given, "quant", None):
            raise DTypeError("the bounds must be plain integers; convert them with astype")
        return asarray(given, "int64", device=device_of(self._state))

    def _draw(self, law: Law, shape: Shape, dtype: DType, *bounds: int) -> Tensor:
        return self._step(_check_draw, (), law, shape, dtype, *bounds)

    def _rejecting(
        self, law: Law, shape: Shape, first: TensorLike, second: TensorLike = 0.0
    ) -> Tensor:
        if not math.prod(shape):
            return self.random(shape)
        given = map(self._floats, (first, second))
        spread = [x if x.size == 1 else ops.broadcast_to(x, shape) for x in given]
        return self._step(_check_rejection, spread, law, shape)

    def _step(
        self, check: Callable[..., Task], parameters: Sequence[Tensor], *attributes: Any
    ) -> Tensor:
        with assigning:
            state = target(self._state)
            values, following = apply_several(check, (state, *parameters), *attributes)
            if not is_validating():
                become(state, following)
        return values

    def _keys(self, count: int) -> Tensor:
        """Numbers to sort by, of which hardly any two tie."""
        bits = 32 if count <= _FEW_KEYS else 64
        return self.integers(2**bits, size=count, dtype=f"uint{bits}")

    def _waits(self, size: ShapeLike, dtype: DType) -> Tensor:
        return unary.abs(log(1 - self.random(size, dtype)))

    def _floats(self, x: TensorLike, dtype: DType = FLOAT64) -> Tensor:
        return real_values(as_tensor(x, device_of(self._state))).astype(dtype)

    def _parameters(
        self, a: TensorLike, b: TensorLike, size: ShapeLike | None
    ) -> tuple[Tensor | float, Tensor | float, Shape]:
        """Both as float64 tensors or Python floats, and the result's shape."""
        pair: list[Any] = [
            real("a parameter", x) if isinstance(x, int | float) else self._floats(x)
            for x in (a, b)
        ]
        return pair[0], pair[1], _broadcast(size, *pair)

    def _population(self, a: int | TensorLike, axis: int) -> tuple[Tensor | None, int]:
        if not isinstance(a, Tensor) and isinstance(a, int | np.integer):
            return None, integer("the number of items", a, minimum=0)
        items = as_tensor(a, device_of(self._state))
        if not items.ndim:
            return None, integer("the number of items", items, minimum=0)
        return items, items.shape[axis_index(axis, items.ndim)]

    def _chances(self, p: TensorLike, count: int, distinct: int) -> Tensor:
        """`p`, which must allow so many `distinct` items."""
        chances = self._floats(p, FLOAT32)
        if chances.shape != (count,):
            raise ShapeError(f"p has shape {chances.shape}, for {count} items")
        if count:
            is_whole = (chances.min() >= 0) & (abs(chances.sum() - 1) <= _SUM_SLACK)
            message = "p must sum to 1, with none negative; divide it by its sum"
            require_of(is_whole, [p], "choice", message)
        if distinct:
            message = "cannot pick more items than p allows; lower size, or replace them"
            require_of(count_nonzero(chances) >= distinct, [p], "choice", message)
        return unary.abs(chances)


def _check_draw(state: Spec, law: Law, shape: Shape, dtype: DType, *bounds: int) -> Task:
    return Draw(Spec(shape, dtype), law, *bounds)


def _check_rejection(state: Spec, first: Spec, second: Spec, law: Law, shape: Shape) -> Task:
    return Rejection(Spec(shape, FLOAT64), law, first, second)


def _shape(size: ShapeLike | None) -> Shape:
    return () if size is None else integers("size", size, minimum=0)


def _broadcast(size: ShapeLike | None, *parameters: Any) -> Shape:
    common = broadcast_shapes(*map(np.shape, parameters), _shape(size))
    if size is not None and common != _shape(size):
        raise ShapeError(f"the parameters broadcast to {common}, past size={size}")
    return common


def _check_values(op: str, name: str, values: TensorLike, rule: _Rule) -> None:
    if isinstance(values, Tensor):
        require(rule.holds(real_values(values)), op, ArgumentError, f"{name} must {rule.wording}")
    elif not rule.holds(host_array(values)).all():
        raise ArgumentError(f"{name} must {rule.wording}, and is {values!r}")


def _check_covariances(is_valid: Tensor, given: TensorLike, response: str) -> None:
    message = "cov is not symmetric and positive semidefinite"
    if response == "raise":
        require_of(is_valid, [given], "multivariate_normal", message)
    elif has_values(is_valid) and not is_valid:
        warnings.warn(message, RuntimeWarning, stacklevel=4)


def _float(dtype: DTypeLike) -> DType:
    wanted = as_dtype(dtype)
    if not is_float(wanted):
        raise DTypeError(f"these values are floats, not {wanted}; use integers")
    return wanted
