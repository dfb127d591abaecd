"""Imports each family of ops when one of its names is first asked of `vkops`."""

import importlib

import numpy as np

import vkops

_EXPORTERS = (
    "_ops.elementwise",
    "_ops.elementwise.aliases",
    "_ops.namespace",
    "_ops.layout",
    "_ops.reduce",
    "_ops.products",
    "_ops.indexing",
    "_ops.arranging",
    "_ops.algebra",
    "_ops.numerics",
    "_ops.networks",
    "_compiler",
    "_ops.scan",
    "_ops.sort",
    "_ops.statistics",
    "_ops.boxes",
    "_ops.custom",
)
_SUBMODULES = ("_interop", "linalg", "onnx", "random", "testing", "tflite", "typing")

# So that code for NumPy runs: its other spellings, and what of its own serves for tensors as it is.
_SPELLINGS = {
    "amax": "max",
    "amin": "min",
    "around": "round",
    "asanyarray": "asarray",
    "ascontiguousarray": "asarray",
    "bool_": "bool",
    "degrees": "rad2deg",
    "int_": "int32",
    "intp": "int32",
    "ndarray": "Tensor",
    "radians": "deg2rad",
}
_NUMPYS_OWN = {"diag_indices", "dtype", "errstate", "ndim", "s_", "shape", "size"}
_NUMPYS_OWN |= {"tril_indices", "triu_indices", "isscalar", "ndindex", "printoptions"}
_NUMPYS_OWN |= {"set_printoptions", "seterr", "issubdtype", "floating", "integer", "number"}
_NUMPYS_OWN |= {"signedinteger", "unsignedinteger"}
_NOT_STARRED = {*_SUBMODULES, "bool", "pow"}  # `from vkops import *` leaves these two to Python


def attribute(name: str) -> object:
    if name in _SUBMODULES:
        return importlib.import_module(f"vkops.{name}")
    if name == "__array_namespace_info__":
        return importlib.import_module("vkops._ops.namespace.inspection").Inspection
    if name == "__all__":
        return [each for each in names() if each[0] != "_" and each not in _NOT_STARRED]
    if name in _SPELLINGS:
        return getattr(vkops, _SPELLINGS[name])
    if name in _NUMPYS_OWN:
        return getattr(np, name)
    if not name.startswith("_"):
        for exporter in _EXPORTERS:
            _export(exporter)
            if name in vars(vkops):
                return vars(vkops)[name]
    message = f"module 'vkops' has no attribute {name!r}{_cure(name)}"
    raise AttributeError(message, name=name, obj=vkops)


def _cure(name: str) -> str:
    if name.startswith("_") or name not in np.__all__:
        return ""
    if isinstance(theirs := vars(np).get(name), type) or not callable(theirs):
        return f"; use numpy.{name}, with tensor.numpy() for any data"
    return f"; call numpy.{name} on tensor.numpy()"


def names() -> list[str]:
    for exporter in _EXPORTERS:
        _export(exporter)
    return sorted(vars(vkops))


def _export(exporter: str) -> None:
    module = importlib.import_module(f"vkops.{exporter}")
    for name in module.__all__:
        vars(vkops).setdefault(name, getattr(module, name))
