"""The cases of `vkops bench`, and how they are timed. A module here may list `CASES`."""

import importlib
import pkgutil

from vkops._bench.case import BenchCase


def cases_by_family() -> dict[str, list[BenchCase]]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    modules = {name: importlib.import_module(f"{__name__}.{name}") for name in names}
    return {name: module.CASES for name, module in modules.items() if hasattr(module, "CASES")}
