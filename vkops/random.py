"""Random numbers that are made on the device.

The functions with a method's name draw from one `RandomState` for each device: the default one's.
"""

import typing as _typing

from vkops._ops.random import Generator, default_rng
from vkops._ops.random_state import RandomState
from vkops._ops.random_state import of_shared_state as _shared

beta = _shared(RandomState.beta)
binomial = _shared(RandomState.binomial)
choice = _shared(RandomState.choice)
exponential = _shared(RandomState.exponential)
gamma = _shared(RandomState.gamma)
multivariate_normal = _shared(RandomState.multivariate_normal)
normal = _shared(RandomState.normal)
permutation = _shared(RandomState.permutation)
poisson = _shared(RandomState.poisson)
rand = _shared(RandomState.rand)
randint = _shared(RandomState.randint)
randn = _shared(RandomState.randn)
random = _shared(RandomState.random)
random_sample = _shared(RandomState.random_sample)
seed = _shared(RandomState.seed)
shuffle = _shared(RandomState.shuffle)
standard_normal = _shared(RandomState.standard_normal)
uniform = _shared(RandomState.uniform)

__all__ = [
    "Generator",
    "RandomState",
    "beta",
    "binomial",
    "choice",
    "default_rng",
    "exponential",
    "gamma",
    "multivariate_normal",
    "normal",
    "permutation",
    "poisson",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "seed",
    "shuffle",
    "standard_normal",
    "uniform",
]

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise AttributeError(
            f"module 'vkops.random' has no attribute {name!r}; draw with NumPy, and pass that to "
            "vk.asarray"
        )
