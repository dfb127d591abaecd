"""Sums of products over axes that are named by labels."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias, Unpack

import numpy as np
from numpy.typing import DTypeLike

from vkops import _registry as ops
from vkops._arguments import Shape
from vkops._dtypes import (
    BOOL,
    FLOAT32,
    DType,
    as_dtype,
    at_least_float32,
    is_float,
    is_wide,
    promote,
)
from vkops._errors import ArgumentError, ShapeError
from vkops._ops import reductions
from vkops._ops.creation.grids import check_diagonal
from vkops._ops.decorators import Output, array_op
from vkops._ops.linalg.matmul import linear, matmul
from vkops._ops.manipulation.joining import check_kind
from vkops._ops.math.arithmetic import multiply
from vkops._ops.operands import plain_operands
from vkops._ops.views import view_of
from vkops._spec import MAX_ELEMENTS
from vkops._tensor import Tensor, TensorLike

# A label is a letter; or, for an axis that "..." stands for, its place from the end of those.
_Labels: TypeAlias = tuple[Hashable, ...]

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
_MOST_OPERANDS = 64  # as in NumPy
_MOST_LABELS = 52  # that NumPy can find an order for


class Labelled(NamedTuple):
    """A tensor with a different label for each axis."""

    tensor: Tensor
    labels: tuple[Hashable, ...]

    def sizes(self, labels: Sequence[Hashable]) -> list[int]:
        return [self.tensor.shape[self.labels.index(label)] for label in labels]

    def ordered(self, labels: Sequence[Hashable]) -> Tensor:
        if tuple(labels) == self.labels:
            return self.tensor
        return self.tensor.transpose([self.labels.index(label) for label in labels])

    def grouped(self, *groups: Sequence[Hashable]) -> Tensor:
        """With one axis for each group of labels."""
        ordered = self.ordered([label for group in groups for label in group])
        return _in_shape(ordered, [math.prod(self.sizes(group)) for group in groups])


def _in_shape(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x if x.ndim and tuple(shape) == x.shape else x.reshape(shape)


def _in_dtype(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else x.astype(dtype)


def summed(x: Tensor, axes: Sequence[int], dtype: DType) -> Tensor:
    """A sum in `dtype`, where that of bools is their `any`."""
    return reductions.any(x, axes) if dtype == BOOL else reductions.sum(x, axes, dtype)


def contracted(a: Labelled, b: Labelled, kept: Collection[Hashable]) -> Labelled:
    """The product, summed over the shared labels that are not `kept`. Shared sizes are equal."""
    shared = [label for label in a.labels if label in b.labels]
    batch = [label for label in shared if label in kept]
    depth = [label for label in shared if label not in kept]
    rows = [label for label in a.labels if label not in shared]
    columns = [label for label in b.labels if label not in shared]
    dtype, left = promote(a.tensor.dtype, b.tensor.dtype), a.grouped(batch, rows, depth)
    if not depth:
        result = multiply(left, b.grouped(batch, depth, columns))
    elif batch and not rows and not columns and not is_wide(dtype):
        result = _term_by_term(left, b.grouped(batch, columns, depth), dtype)
    elif not batch and b.labels == (*columns, *depth):
        result = _product(left, b.grouped(columns, depth), dtype, is_transposed=True)
    else:
        result = _product(left, b.grouped(batch, depth, columns), dtype, is_transposed=False)
    shape = a.sizes([*batch, *rows]) + b.sizes(columns)
    return Labelled(_in_shape(result, shape), (*batch, *rows, *columns))


def dot_products(a: Tensor, b: Tensor, dtype: DType) -> Tensor:
    """Along the last axis. Short floats are multiplied in float32, as by `matmul`."""
    if is_wide(dtype):
        return matmul(a[..., None, :], b[..., None])[..., 0, 0]
    return summed(multiply(a, b, dtype=FLOAT32 if is_float(dtype) else dtype), [-1], dtype)


def _term_by_term(a: Tensor, transposed: Tensor, dtype: DType) -> Tensor:
    return dot_products(a[:, :, None], transposed[:, None], dtype)


def _product(a: Tensor, b: Tensor, dtype: DType, *, is_transposed: bool) -> Tensor:
    """Unlike `matmul`, it gives NumPy's dtype for narrow integers too."""
    return (linear if is_transposed else matmul)(a, b, dtype=dtype)


@array_op
def einsum(
    subscripts: str,
    *operands: TensorLike,
    dtype: DTypeLike | None = None,
    optimize: object = True,
    **options: Unpack[Output],
) -> Tensor:
    """Sums of products, in Einstein's notation.

    Args:
        subscripts: a letter for each axis of each operand, and after "->" of the result. Letters
            that the result lacks are summed over. "..." stands for further axes, which broadcast.
            Without "->", the result has the letters that occur once, in alphabetical order.
        operands: the tensors.
        dtype: what they are converted to, in place of their common dtype.
        optimize: has no effect. The order is always that of NumPy's greedy search.

    >>> vk.einsum("ij,j->i", [[1, 2], [3, 4]], [1, 10]).tolist()
    [21, 43]
    """
    tensors = plain_operands(*operands)
    if not isinstance(subscripts, str):
        raise ArgumentError(f'subscripts must be text such as "ij,jk->ik", not {subscripts!r}')
    inputs, output = _parsed(subscripts, *[x.ndim for x in tensors])
    dtypes = [x.dtype for x in tensors]
    dtype = promote(*dtypes) if dtype is None else check_kind(dtypes, as_dtype(dtype))
    # Short floats would be rounded, and might overflow, between one product and the next.
    working = at_least_float32(dtype) if is_float(dtype) and len(tensors) > 2 else dtype
    terms = [
        _distinct(_in_dtype(x, working), labels) for x, labels in zip(tensors, inputs, strict=True)
    ]
    sizes = _sizes(terms)
    terms = [_without_broadcasts(term, sizes) for term in terms]
    for pair in _order(tuple((term.labels, term.tensor.shape) for term in terms), output):
        terms = _one_fewer(terms, pair, output, working)
    result = _in_dtype(_only(terms[0], output, working).ordered(output), dtype)
    is_view = result._storage is tensors[0]._storage  # as in NumPy, where nothing is summed
    return result[...] if is_view and result.ndim else ops.positive(result)


@functools.lru_cache(256)
def _parsed(subscripts: str, *ranks: int) -> tuple[Sequence[_Labels], _Labels]:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    texts = left.split(",")
    if len(texts) != len(ranks) or len(ranks) > _MOST_OPERANDS:
        raise ArgumentError(
            f"{subscripts!r} names {len(texts)} operands, and {len(ranks)} are given; "
            f"give one for each, and at most {_MOST_OPERANDS}"
        )
    inputs = [_labels(text, rank) for text, rank in zip(texts, ranks, strict=True)]
    counts = Counter(itertools.chain(*inputs))
    unnamed = sum(isinstance(label, int) for label in counts)
    if not arrow:
        right = "..." + "".join(sorted(c for c in counts if isinstance(c, str) and counts[c] == 1))
    if unnamed and "..." not in right:
        raise ArgumentError(f'the result of {subscripts!r} needs "..." for the axes it stands for')
    output = _labels(right, len(right.replace("...", "")) + unnamed)
    if len(set(output) & set(counts)) != len(output):
        raise ArgumentError(f"each letter of {right!r} must be there once, and in an operand")
    return inputs, output


def _labels(text: str, rank: int) -> _Labels:
    term = _TERM.fullmatch(text)
    if not term:
        raise ArgumentError(f'{text!r} may hold only letters and one "..."')
    before, ellipsis, after = term.groups()
    unnamed = rank - len(before) - len(after)
    if unnamed < 0 or (unnamed and not ellipsis):
        raise ShapeError(f"{text!r} does not name the axes of an operand of rank {rank}")
    return (*before, *range(-unnamed, 0), *after)


def _distinct(x: Tensor, labels: _Labels) -> Labelled:
    """With the diagonal in place of axes that share a label."""
    for first, second in itertools.combinations(range(x.ndim), 2):
        if (label := labels[first]) == labels[second]:
            if x.shape[first] != x.shape[second]:
                raise ShapeError(f"the axes {label!r} of shape {x.shape} must have one size")
            others = (each for axis, each in enumerate(labels) if axis not in (first, second))
            return _distinct(view_of(check_diagonal, x, 0, first, second, True), (*others, label))
    return Labelled(x, labels)


def _sizes(terms: Sequence[Labelled]) -> dict[Hashable, int]:
    sizes: dict[Hashable, int] = {}
    for term in terms:
        for label, size in zip(term.labels, term.tensor.shape, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                name = label if isinstance(label, str) else "..."
                raise ShapeError(f"an axis {name!r} has both size {sizes[label]} and size {size}")
    return sizes


def _without_broadcasts(term: Labelled, sizes: dict[Hashable, int]) -> Labelled:
    pairs = zip(term.labels, term.tensor.shape, strict=True)
    labels = tuple(label for label, size in pairs if size == sizes[label])
    return Labelled(_in_shape(term.tensor, term.sizes(labels)), labels)


@functools.lru_cache(256)
def _order(
    terms: tuple[tuple[_Labels, Shape], ...], output: _Labels
) -> tuple[tuple[int, int], ...]:
    """The places of the pairs to multiply. Each product goes to the end of the terms."""
    labels = list(dict.fromkeys(label for own, _ in terms for label in own))
    steps: Sequence[Sequence[int]] = [range(len(terms))]
    if len(terms) > 2 and len(labels) <= _MOST_LABELS:
        operands: list[Any] = []
        for own, shape in terms:
            operands += [np.broadcast_to(0, shape), [*map(labels.index, own)]]
        greedy: Any = "greedy", MAX_ELEMENTS
        steps = np.einsum_path(*operands, [*map(labels.index, output)], optimize=greedy)[0][1:]
    pairs: list[tuple[int, int]] = []
    for step in steps:  # one of more than two terms is taken pair by pair
        *others, last = sorted(step)
        for other in reversed(others):
            pairs.append((other, last))
            last = len(terms) - len(pairs) - 1
    return tuple(pairs)


def _one_fewer(
    terms: Sequence[Labelled], pair: Sequence[int], output: _Labels, dtype: DType
) -> list[Labelled]:
    others = [term for place, term in enumerate(terms) if place not in pair]
    kept = {*output, *(label for term in others for label in term.labels)}
    a, b = (terms[place] for place in pair)
    a, b = _only(a, {*kept, *b.labels}, dtype), _only(b, {*kept, *a.labels}, dtype)
    return [*others, contracted(a, b, kept)]


def _only(term: Labelled, labels: Collection[Hashable], dtype: DType) -> Labelled:
    """Summed over its other axes."""
    axes = [axis for axis, label in enumerate(term.labels) if label not in labels]
    kept = tuple(label for label in term.labels if label in labels)
    return Labelled(summed(term.tensor, axes, dtype), kept) if axes else term
