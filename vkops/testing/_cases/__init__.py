"""One small call of every op on every dtype. Each module here is a family with `cases(rng)`."""

import importlib
import pkgutil

import numpy as np

from vkops.testing._case import Case


def families() -> list[str]:
    modules = pkgutil.iter_modules(__path__)
    return sorted(module.name for module in modules if not module.name.startswith("_"))


def family_cases(family: str, seed: int = 0) -> list[Case]:
    """A family's cases. The seed alone decides their data, so that any one can be made again."""
    module = importlib.import_module(f"{__name__}.{family}")
    return list(module.cases(np.random.default_rng(seed)))


def all_cases(seed: int = 0) -> list[Case]:
    return [case for family in families() for case in family_cases(family, seed)]
