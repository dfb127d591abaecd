"""Random numbers that are made on the device."""

import typing as _typing

from vkops._ops.random import Generator, default_rng

__all__ = ["Generator", "default_rng"]

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise AttributeError(
            f"module 'vkops.random' has no attribute {name!r}; make rng = default_rng(seed), and "
            "call its methods, such as rng.random(shape), rng.normal and rng.integers"
        )
