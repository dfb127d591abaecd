"""`einsum`."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from typing import TypeAlias

from numpy.typing import DTypeLike

from vkops._dtypes import FLOAT32, DType, as_dtype, is_float, promote
from vkops._errors import ArgumentError, ShapeError
from vkops._ops.algebra.contraction import Labelled, contracted, plain_operands, summed
from vkops._ops.arranging import diagonal
from vkops._ops.engine import op
from vkops._ops.layout.joining import check_kind
from vkops._tensor import Tensor, TensorLike

# A label is a letter; or, for an axis that "..." stands for, its place from the end of those.
_Labels: TypeAlias = tuple[Hashable, ...]

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
_MOST_OPERANDS = 64  # as in NumPy


@op
def einsum(
    subscripts: str,
    *operands: TensorLike,
    dtype: DTypeLike | None = None,
    optimize: object = True,
) -> Tensor:
    """Sums of products, in Einstein's notation.

    Args:
        subscripts: a letter for each axis of each operand, and after "->" of the result. Letters
            that the result lacks are summed over. "..." stands for further axes, which broadcast.
            Without "->", the result has the letters that occur once, in alphabetical order.
        operands: the tensors.
        dtype: what they are converted to, in place of their common dtype.
        optimize: has no effect. The pair with the smallest product is always multiplied first.

    >>> vk.einsum("ij,j->i", [[1, 2], [3, 4]], [1, 10]).tolist()
    [21, 43]
    """
    tensors = plain_operands(*operands)
    inputs, output = _parsed(subscripts, [x.ndim for x in tensors])
    dtypes = [x.dtype for x in tensors]
    dtype = promote(*dtypes) if dtype is None else check_kind(dtypes, as_dtype(dtype))
    # Short floats would be rounded, and might overflow, between one product and the next.
    working = FLOAT32 if is_float(dtype) and len(tensors) > 2 else dtype
    terms = [
        _distinct(x.astype(working), labels) for x, labels in zip(tensors, inputs, strict=True)
    ]
    sizes = _sizes(terms)
    terms = [_without_broadcasts(term, sizes) for term in terms]
    while len(terms) > 1:
        terms = _one_fewer(terms, output, sizes, working)
    return _only(terms[0], output, working).ordered(output).astype(dtype)


def _parsed(subscripts: object, ranks: Sequence[int]) -> tuple[list[_Labels], _Labels]:
    if not isinstance(subscripts, str):
        raise ArgumentError(f'subscripts must be text such as "ij,jk->ik", not {subscripts!r}')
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
            return _distinct(diagonal(x, 0, first, second), (*others, label))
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
    return Labelled(term.tensor.reshape(term.sizes(labels)), labels)


def _one_fewer(
    terms: Sequence[Labelled], output: _Labels, sizes: dict[Hashable, int], dtype: DType
) -> list[Labelled]:
    uses = Counter(itertools.chain(output, *(term.labels for term in terms)))

    def kept(pair: Sequence[int]) -> set[Hashable]:
        own = Counter(label for each in pair for label in terms[each].labels)
        return {label for label, count in own.items() if count < uses[label]}

    pairs = itertools.combinations(range(len(terms)), 2)
    pair = min(pairs, key=lambda pair: math.prod(sizes[label] for label in kept(pair)))
    a, b = (
        _only(terms[each], [label for label in uses if uses[label] > 1], dtype) for each in pair
    )
    others = [term for each, term in enumerate(terms) if each not in pair]
    return [contracted(a, b, kept(pair)), *others]


def _only(term: Labelled, labels: Collection[Hashable], dtype: DType) -> Labelled:
    """Summed over its other axes."""
    axes = [axis for axis, label in enumerate(term.labels) if label not in labels]
    kept = tuple(label for label in term.labels if label in labels)
    return Labelled(summed(term.tensor, axes, dtype), kept) if axes else term
