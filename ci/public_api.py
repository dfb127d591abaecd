"""Finds all that vkops exports, for the reference and for the tests of the docstrings."""

import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import vkops


def modules() -> dict[str, ModuleType]:
    """Each public module, by the name under which users reach it."""
    names = [name for name in _exported(vkops) if inspect.ismodule(getattr(vkops, name))]
    return {"vkops": vkops} | {f"vkops.{name}": getattr(vkops, name) for name in sorted(names)}


def exports(module: ModuleType) -> dict[str, Any]:
    """A module's public functions, classes and constants."""
    found = {name: getattr(module, name) for name in _exported(module)}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


def is_ours(value: Any) -> bool:
    """Whether `value` is a function or class that vkops defines."""
    is_code = inspect.isfunction(value) or inspect.isclass(value)
    return is_code and value.__module__.partition(".")[0] == "vkops"


def functions(module: ModuleType = vkops) -> dict[str, Any]:
    """A module's own functions, each under its first name alone."""
    found = exports(module).items()
    return {k: v for k, v in found if is_ours(v) and inspect.isfunction(v) and v.__name__ == k}


def documented() -> Iterator[tuple[str, Any]]:
    """Every public module, function, class, method and property, with its dotted name."""
    for path, module in modules().items():
        yield path, module
        for name, value in exports(module).items():
            if is_ours(value) and value.__name__ == name:
                yield f"{path}.{name}", value
                yield from _members(f"{path}.{name}", value)


def _members(path: str, owner: Any) -> Iterator[tuple[str, Any]]:
    for name, member in inspect.getmembers(owner) if inspect.isclass(owner) else ():
        function = getattr(member, "__func__", member)
        if name[0] != "_" and (isinstance(member, property) or is_ours(function)):
            yield f"{path}.{name}", function


def _exported(module: ModuleType) -> list[str]:
    listed = dir(vkops) if module is vkops else module.__all__  # its __all__ lacks `bool` and `pow`
    return [name for name in listed if not name.startswith("_")]
