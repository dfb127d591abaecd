"""Layer and RMS norms that are spelled out. A weight and a bias then join them, one at a time."""

import vkops as vk
from vkops._dtypes import is_float
from vkops._model.graph import Node
from vkops._model.operators import Visit
from vkops._tensor import Tensor
from vkops.onnx._rewrites.editor import Editor, fused_row
from vkops.onnx._rewrites.patterns import Pattern, matches

_NORM = "fused norm"


def _normalized(x: Pattern) -> Pattern:
    square = [("Pow", x, 2.0), ("Mul", x, x)]
    total = ("Add", {"variance": ("ReduceMean", square, "axes")}, "epsilon")
    inverse = [("Reciprocal", ("Sqrt", total)), ("Div", 1.0, ("Sqrt", total)), ("Pow", total, -0.5)]
    return [("Div", x, ("Sqrt", total)), ("Mul", x, inverse)]


_PATTERN = [
    _normalized(("Sub", "x", {"mean": ("ReduceMean", "x", "mean's axes")})),
    _normalized("x"),
]


def fuse(editor: Editor, node: Node) -> int | None:
    if node.op not in ("Div", "Mul", "Add"):
        return None
    for found in matches(editor, _PATTERN, node.results[0], {}):
        axes, epsilon = _axes(editor, found["variance"]), editor.constant(found["epsilon"])
        centred = "mean" in found
        if not axes or (centred and _axes(editor, found["mean"]) != axes):
            continue
        if epsilon is not None and epsilon.ndim == 0:
            return editor.fuse(
                _NORM, found["x"], axes=axes, epsilon=float(epsilon), centred=centred
            )
    return _extended(editor, node)


def _axes(editor: Editor, mean: int) -> tuple[int, ...]:
    """Those of a mean that keeps them; none if they are not known."""
    node = editor.writer(mean, "ReduceMean")
    axes = editor.constant(node.operands[1]) if node and node.options["keepdims"] else None
    return () if axes is None else tuple(axes.ravel().tolist())


def _extended(editor: Editor, node: Node) -> int | None:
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


@fused_row(_NORM)
def _norm(
    visit: Visit, x: Tensor, *vectors: Tensor, axes: tuple[int, ...], epsilon: float, centred: bool
) -> Tensor | None:
    if not is_float(x.dtype) or (vectors and axes not in ((-1,), (x.ndim - 1,))):
        return None
    if any(each.shape != x.shape[-1:] or each.dtype != x.dtype for each in vectors):
        return None
    norm = vk.layer_norm if centred else vk.rms_norm
    return norm(x, *vectors, axis=axes, epsilon=epsilon)
