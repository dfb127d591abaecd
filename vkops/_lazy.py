"""Imports each family of ops when one of its names is first asked of `vkops`."""

import importlib

import vkops

_EXPORTERS = ("_ops.elementwise", "_ops.layout", "_ops.reduce", "_ops.products", "_compiler")
_SUBMODULES = ("_interop", "testing", "tflite")


def attribute(name: str) -> object:
    if name in _SUBMODULES:
        return importlib.import_module(f"vkops.{name}")
    if name == "__all__":
        return [each for each in names() if each[0] != "_" and each not in _SUBMODULES]
    if not name.startswith("_"):
        for exporter in _EXPORTERS:
            _export(exporter)
            if name in vars(vkops):
                return vars(vkops)[name]
    raise AttributeError(f"module 'vkops' has no attribute {name!r}", name=name, obj=vkops)


def names() -> list[str]:
    for exporter in _EXPORTERS:
        _export(exporter)
    return sorted(vars(vkops))


def _export(exporter: str) -> None:
    module = importlib.import_module(f"vkops.{exporter}")
    for name in module.__all__:
        vars(vkops).setdefault(name, getattr(module, name))
