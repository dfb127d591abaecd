"""Finds the layers that exporters spell out: norms, GELU and attention."""

import math

import numpy as np

import vkops as vk
from vkops._dtypes import FLOAT32, FLOAT64, is_float
from vkops._kernels.attention import Rules
from vkops._model.graph import Node
from vkops._model.operators import Visit
from vkops._ops.nn.attention import attended
from vkops._tensor import Tensor
from vkops.onnx._file import dtype_of
from vkops.onnx._rewrites.editor import GraphEditor, Pattern, fused_row, matches

_NORM = "fused norm"

_ATTENTION = "fused attention"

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
_ATTENTION_PATTERN = ("MatMul", {"weights": _CAST}, "v")
_FACTORS = {"q's factor": 1, "k's factor": 1, "factor": 1, "q's divisor": -1, "divisor": -1}


def fold_batch_norm(editor: GraphEditor, node: Node) -> int | None:
    if node.op != "BatchNormalization" or node.options.get("training_mode") or node.results[1:]:
        return None
    conv = editor.writer(node.operands[0], "Conv", "ConvTranspose")
    if conv is None or not editor.has_one_reader(conv.results[0]):
        return None
    slots = [*node.reads[1:], *conv.reads[1:]]
    arrays = [x for x in map(editor.constant, slots) if x is not None and x.dtype == FLOAT32]
    if len(arrays) != len(slots):
        return None
    scale, shift, mean, variance, w, *bias = arrays
    axis = int(conv.op == "ConvTranspose")  # that of the output's channels
    vectors = scale, shift, mean, variance, *bias
    if w.ndim < 3 or any(each.shape != (w.shape[axis],) for each in vectors):
        return None
    with np.errstate(all="ignore"):
        gain = scale / np.sqrt(variance + np.float32(node.options["epsilon"]))
        folded = w * gain.reshape(-1, *[1] * (w.ndim - 1 - axis)), (sum(bias) - mean) * gain + shift
    return editor.copy(conv, conv.operands[0], *map(editor.slots.constant, folded))


def turn_weights(editor: GraphEditor, node: Node) -> int | None:
    """Products read a matrix quickest if each result's weights lie together, as Gemm's can."""
    if node.op not in ("MatMul", "Gemm") or node.options.get("transB"):
        return None
    turn = editor.writer(node.operands[1], "Transpose")
    is_turned = turn is not None and turn.options.get("perm", (1, 0)) == (1, 0)
    w = editor.constant(slot := turn.operands[0] if turn and is_turned else node.operands[1])
    if w is None or w.ndim != 2 or not is_float(w.dtype) or w.dtype == FLOAT64:
        return None
    options = {"alpha": 1.0, "beta": 1.0, "transA": 0, **node.options, "transB": 1}
    x, _, *bias = node.operands
    return editor.add(
        "Gemm", x, slot if is_turned else editor.slots.constant(w.T), *bias, **options
    )


def _normalized(x: Pattern) -> Pattern:
    square = [("Pow", x, 2.0), ("Mul", x, x)]
    total = ("Add", {"variance": ("ReduceMean", square, "axes")}, "epsilon")
    inverse = [("Reciprocal", ("Sqrt", total)), ("Div", 1.0, ("Sqrt", total)), ("Pow", total, -0.5)]
    return [("Div", x, ("Sqrt", total)), ("Mul", x, inverse)]


_NORM_PATTERN = [
    _normalized(("Sub", "x", {"mean": ("ReduceMean", "x", "mean's axes")})),
    _normalized("x"),
]


def fuse_norm(editor: GraphEditor, node: Node) -> int | None:
    if node.op not in ("Div", "Mul", "Add"):
        return None
    for found in matches(editor, _NORM_PATTERN, node.results[0], {}):
        axes, epsilon = _axes(editor, found["variance"]), editor.constant(found["epsilon"])
        centred = "mean" in found
        if not axes or (centred and _axes(editor, found["mean"]) != axes):
            continue
        if epsilon is not None and epsilon.ndim == 0:
            return editor.fuse(
                _NORM, found["x"], axes=axes, epsilon=float(epsilon), centred=centred
            )
    return _extended(editor, node)


def _axes(editor: GraphEditor, mean: int) -> tuple[int, ...]:
    """Those of a mean that keeps them; none if they are not known."""
    node = editor.writer(mean, "ReduceMean")
    axes = editor.constant(node.operands[1]) if node and node.options["keepdims"] else None
    return () if axes is None else tuple(axes.ravel().tolist())


def _extended(editor: GraphEditor, node: Node) -> int | None:
    for result, other in node.reads, node.reads[::-1]:
        norm, vector = editor.writer(result, _NORM), editor.constant(other)
        if norm is None or vector is None or vector.ndim != 1 or not editor.has_one_reader(result):
            continue
        x, *weight = norm.operands
        if node.op == "Mul" and not weight:
            return editor.fuse(_NORM, x, other, **norm.options)
        if node.op == "Add" and len(weight) == 1 and norm.options["centred"]:
            return editor.fuse(_NORM, x, *weight, other, **norm.options)
    return None


def _is_fused(x: Tensor) -> bool:
    """Whether the fused kernels, which compute in float32, keep its digits."""
    return is_float(x.dtype) and x.dtype != FLOAT64


@fused_row(_NORM)
def _norm(
    visit: Visit, x: Tensor, *vectors: Tensor, axes: tuple[int, ...], epsilon: float, centred: bool
) -> Tensor | None:
    if not _is_fused(x) or (vectors and axes not in ((-1,), (x.ndim - 1,))):
        return None
    if any(each.shape != x.shape[-1:] or each.dtype != x.dtype for each in vectors):
        return None
    norm = vk.layer_norm if centred else vk.rms_norm
    return norm(x, *vectors, axis=axes, epsilon=epsilon)


def _product(a: Pattern, b: Pattern, c: Pattern) -> Pattern:
    return [("Mul", ("Mul", a, b), c), ("Mul", ("Mul", a, c), b), ("Mul", ("Mul", b, c), a)]


_CUBIC = [("Mul", ("Pow", "x", 3.0), 0.044715), ("Mul", _product("x", "x", "x"), 0.044715)]
_CURVES = {
    "none": ("Erf", [("Div", "x", math.sqrt(2)), ("Mul", "x", math.sqrt(0.5))]),
    "tanh": ("Tanh", ("Mul", ("Add", "x", _CUBIC), math.sqrt(2 / math.pi))),
}
_FORMS = {name: _product(("Add", curve, 1.0), "x", 0.5) for name, curve in _CURVES.items()}


def fuse_gelu(editor: GraphEditor, node: Node) -> int | None:
    if node.op == "Mul":
        for approximate, pattern in _FORMS.items():
            for found in matches(editor, pattern, node.results[0], {}):
                return editor.add("Gelu", found["x"], approximate=approximate)
    return None


def fuse_attention(editor: GraphEditor, node: Node) -> int | None:
    for found in (
        matches(editor, _ATTENTION_PATTERN, node.results[0], {}) if node.op == "MatMul" else ()
    ):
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


def _may_be_scalar(editor: GraphEditor, slot: int) -> bool:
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
    if zero or not all(factors) or not _is_fused(q) or not _fit(q, k, v, axis):
        return None
    if any(dtype_of(code) != q.dtype for code in types):
        return None
    if seen is not None or hidden is not None:
        mask = seen if hidden is None else ~hidden
    scale = math.prod(factor**power for factor, power in zip(factors, powers, strict=True))
    rules = Rules.LITERAL if scalars[1] is None else Rules.CLEARED
    return attended(q, k.swapaxes(-1, -2), v, mask, scale=scale, rules=rules, hidden_score=fill)


def _fit(q: Tensor, k: Tensor, v: Tensor, axis: int) -> bool:
    """Whether the softmax is over the keys, and the heads broadcast as in a product."""
    is_batch = q.ndim == k.ndim == v.ndim > 2
    return is_batch and axis in (-1, q.ndim - 1) and k.shape[-3] in (1, q.shape[-3])
