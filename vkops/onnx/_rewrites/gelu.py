"""GELU that is spelled out with Erf or Tanh."""

import math

from vkops._model.graph import Node
from vkops.onnx._rewrites.editor import Editor
from vkops.onnx._rewrites.patterns import Pattern, matches


def _product(a: Pattern, b: Pattern, c: Pattern) -> Pattern:
    return [("Mul", ("Mul", a, b), c), ("Mul", ("Mul", a, c), b), ("Mul", ("Mul", b, c), a)]


_CUBIC = [("Mul", ("Pow", "x", 3.0), 0.044715), ("Mul", _product("x", "x", "x"), 0.044715)]
_CURVES = {
    "none": ("Erf", [("Div", "x", math.sqrt(2)), ("Mul", "x", math.sqrt(0.5))]),
    "tanh": ("Tanh", ("Mul", ("Add", "x", _CUBIC), math.sqrt(2 / math.pi))),
}
_FORMS = {name: _product(("Add", curve, 1.0), "x", 0.5) for name, curve in _CURVES.items()}


def fuse(editor: Editor, node: Node) -> int | None:
    if node.op == "Mul":
        for approximate, pattern in _FORMS.items():
            for found in matches(editor, pattern, node.results[0], {}):
                return editor.add("Gelu", found["x"], approximate=approximate)
    return None
