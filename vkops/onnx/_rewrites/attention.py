"""Attention that is spelled out as two products with a softmax between them."""

import math

import numpy as np

import vkops as vk
from vkops._dtypes import FLOAT32, is_float
from vkops._model.graph import Node
from vkops._model.operators import Visit
from vkops._tensor import Tensor
from vkops.onnx._rewrites.editor import Editor, fused_row
from vkops.onnx._rewrites.patterns import matches
from vkops.onnx._tensors import dtype_of

_ATTENTION = "fused attention"
_SWAMPING = -1e30  # a score that is added to such a number is lost in it

_PRODUCT = (
    "MatMul",
    [("Mul", "q", "q's factor"), ("Div", "q", "q's divisor"), "q"],
    [("Mul", "k", "k's factor"), "k"],
)
_SCALED = [("Mul", _PRODUCT, "factor"), ("Div", _PRODUCT, "divisor"), _PRODUCT]
_SCORES = [
    ("Add", _SCALED, "mask"),
    ("Where", "seen", _SCALED, "fill"),
    ("Where", "hidden", "fill", _SCALED),
    _SCALED,
]
_SOFTMAX = {"softmax": ("Softmax", _SCORES)}
# PyTorch gives zeros for a query that sees no key.
_WEIGHTS = [_SOFTMAX, ("Where", ("IsNaN", "softmax"), "zero", _SOFTMAX)]
# It also leaves in casts that change nothing.
_CAST = [_WEIGHTS, {"cast": ("Cast", [_WEIGHTS, {"first cast": ("Cast", _WEIGHTS)}])}]
_PATTERN = ("MatMul", {"weights": _CAST}, "v")
_FACTORS = {"q's factor": 1, "k's factor": 1, "factor": 1, "q's divisor": -1, "divisor": -1}


def fuse(editor: Editor, node: Node) -> int | None:
    for found in matches(editor, _PATTERN, node.results[0], {}) if node.op == "MatMul" else ():
        names = [name for name in _FACTORS if name in found]
        softmax = editor.writer(found["softmax"], "Softmax")
        if softmax is None or not editor.has_one_reader(found["weights"]):
            return None
        if not all(_may_be_scalar(editor, found[name]) for name in names):
            continue
        casts = (editor.writer(found.get(name), "Cast") for name in ("cast", "first cast"))
        return editor.fuse(
            _ATTENTION,
            *map(found.get, ("q", "k", "v", "mask", "seen", "hidden", "fill", "zero", *names)),
            axis=softmax.options["axis"],
            types=tuple(cast.options["to"] for cast in casts if cast),
            powers=tuple(_FACTORS[name] for name in names),
        )
    return None


def _may_be_scalar(editor: Editor, slot: int) -> bool:
    value = editor.constant(slot)
    return editor.is_known(slot) if value is None else value.size == 1


@fused_row(_ATTENTION)
def _attention(
    visit: Visit,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *rest: Tensor | None,
    axis: int,
    types: tuple[int, ...],
    powers: tuple[int, ...],
) -> Tensor | None:
    mask, seen, hidden, *scalars = rest
    numbers = []
    for given, known in zip(scalars, visit.known[6:], strict=True):
        if given is not None and (known is None or known.size != 1 or known.ndim > q.ndim):
            return None
        numbers.append(0.0 if known is None else float(known.item()))
    fill, zero, *factors = numbers
    if zero or not all(factors) or not is_float(q.dtype) or not _fit(q, k, v, axis):
        return None
    if any(dtype_of(code) != q.dtype for code in types):
        return None
    if (chooser := hidden if seen is None else seen) is not None:
        if not fill <= _SWAMPING:
            return None
        added = np.array(fill, FLOAT32), np.array(0, FLOAT32)
        mask = vk.where(chooser, *(added if seen is None else added[::-1]))
    scale = math.prod(factor**power for factor, power in zip(factors, powers, strict=True))
    return vk.attention(q, k.swapaxes(-1, -2), v, mask=mask, scale=scale)


def _fit(q: Tensor, k: Tensor, v: Tensor, axis: int) -> bool:
    """Whether the softmax is over the keys, and the heads broadcast as in a product."""
    is_batch = q.ndim == k.ndim == v.ndim > 2
    return is_batch and axis in (-1, q.ndim - 1) and k.shape[-3] in (1, q.shape[-3])
