"""Finds each public name in the module that _registry.pyi gives for it, on first use.

So `import vkops` is quick. Code that needs an op from a layer above, as `Tensor`'s methods do,
also asks for it here.
"""

from typing import Any

import lazy_loader
import numpy as np

_load, _, NAMES = lazy_loader.attach_stub("vkops", __file__)


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(f"module 'vkops' has no attribute {name!r}{_advice(name)}", name=name)
    found = globals()[name] = _load(name)
    return found


def _advice(name: str) -> str:
    if name.startswith("_") or name not in np.__all__:
        return ""
    if isinstance(theirs := vars(np).get(name), type) or not callable(theirs):
        return f"; use numpy.{name}, with tensor.numpy() for any data"
    return f"; call numpy.{name} on tensor.numpy()"
