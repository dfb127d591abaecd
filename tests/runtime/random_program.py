"""A seeded run of ops, frees, reads and compiled calls, with the references beside it."""

import random

import numpy as np

import vkops as vk
from vkops.testing import assert_matches, reference

SIDES = (1, 5, 16, 67)
MOST_LIVE = 24

# Each takes vkops or its reference, and two square int32 operands of one size.
STEPS = (
    lambda ops, a, b: ops.add(a, b),
    lambda ops, a, b: ops.subtract(a, ops.flip(b, 0)),
    lambda ops, a, b: ops.add(ops.multiply(a, b), np.int32(1)),
    lambda ops, a, b: ops.transpose(a),
    lambda ops, a, b: ops.reshape(ops.reshape(a, -1), b.shape),
    lambda ops, a, b: ops.subtract(a, ops.sum(b, axis=0)),
    lambda ops, a, b: ops.maximum(a, ops.min(b, axis=1, keepdims=True)),
    lambda ops, a, b: ops.add(ops.matmul(a, b), b),
    lambda ops, a, b: ops.pad(a, 1, "edge")[:-2, 2:],
    lambda ops, a, b: ops.concatenate([a, b])[1::2],
)


def several(ops, steps, a, b):
    for step in steps:
        a, b = step(ops, a, b), a
    return a, b


def run(seed, length, compiled=None):
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    compiled = compiled or vk.compile(compiled_steps)
    live = {side: [] for side in SIDES}
    for _ in range(length):
        side, roll = choose.choice(SIDES), choose.random()
        pairs = live[side]
        if roll < 0.1 or not pairs:
            array = rng.integers(-1000, 1000, (side, side), np.int32)
            pairs.append((vk.asarray(array), array))
            continue
        (a, host_a), (b, host_b) = choose.choices(pairs, k=2)
        if roll < 0.55:
            step = choose.choice(STEPS)
            pairs.append((step(vk, a, b), step(reference, host_a, host_b)))
        elif roll < 0.7:
            plan = choose.randrange(4)
            expected = several(reference, _plan(plan), host_a, host_b)
            pairs += zip(compiled(a, b, plan), expected, strict=True)
        elif roll < 0.8:
            assert_matches(a, host_a)
        elif roll < 0.802:
            a.device.empty_cache()
        else:
            del pairs[choose.randrange(len(pairs))]
        while len(pairs) > MOST_LIVE:
            assert_matches(*pairs.pop(choose.randrange(len(pairs))))
    for pairs in live.values():
        for tensor, array in pairs:
            assert_matches(tensor, array)


def compiled_steps(a, b, plan):
    return several(vk, _plan(plan), a, b)


def _plan(number):
    """The short ones join the open sequence, and the long ones are replayed."""
    return random.Random(number).choices(STEPS, k=1 + 2 * number)
