"""Compares compiled functions with their eager selves."""

import numpy as np
from harness import guarded

import vkops as vk
from vkops.testing import assert_matches
from vkops.testing._case import random_array


def inputs(*shapes, dtype="float32", seed=0, quant=None):
    rng = np.random.default_rng(seed)
    return [vk.asarray(random_array(rng, shape, dtype), quant=quant) for shape in shapes]


def dispatches(function, *args):
    """How many dispatches the compiled function takes, once its results prove equal."""
    compiled = vk.compile(function)
    found = compiled.explain(*args)
    with guarded(args[0].device):
        results = compiled(*args)
    assert_matches(results, function(*args), bitwise=True)
    return len(found)


def is_roomy(device):
    """Whether it binds enough buffers for every kind of fusion."""
    return device.limits.max_storage_buffers >= 12
