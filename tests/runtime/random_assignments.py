"""A seeded run of assignments, views, frees and compiled calls, beside the same in NumPy."""

import copy
import random

import numpy as np

import vkops as vk
from vkops.testing import assert_matches

SIDE = 19
MOST_LIVE = 8
DTYPES = ("int32", "uint8")

# Each takes vkops or NumPy, two square operands, and indices with repeats.
DERIVED = (
    lambda xp, a, b, i: a.reshape(-1).reshape(a.shape),
    lambda xp, a, b, i: a[:],
    lambda xp, a, b, i: copy.copy(a),
    lambda xp, a, b, i: a.T,
    lambda xp, a, b, i: a + b,
    lambda xp, a, b, i: a[i, ::-1],
    lambda xp, a, b, i: xp.dot(a, b),
)
# Likewise, each giving an index into `a` and its new value.
ASSIGNED = (
    lambda xp, a, b, i: (3, b[5]),
    lambda xp, a, b, i: (..., b),
    lambda xp, a, b, i: (np.s_[::-1], b),
    lambda xp, a, b, i: (np.s_[1:], b[:-1]),
    lambda xp, a, b, i: (np.s_[2:-2, 1:-1], a[:-4, 2:] + b[4:, :-2]),
    lambda xp, a, b, i: (np.s_[:, i[0]], a[0] * 3),
    lambda xp, a, b, i: (i, b),
    lambda xp, a, b, i: ((i, i[::-1]), b[0]),
    lambda xp, a, b, i: (a > b, 7),
    lambda xp, a, b, i: (i > 0, b[1]),
)


def derive(xp, step, a, b, i):
    """NumPy lays a new array out as its operands are, which decides whether `reshape` copies."""
    result = step(xp, a, b, i)
    is_new = xp is np and not np.shares_memory(result, a)
    return np.ascontiguousarray(result) if is_new else result


def as_it_is_now(xp, value):
    return copy.copy(value) if xp is np else value


def assign(xp, kind, a, b, i):
    if kind == len(ASSIGNED):
        (np.add.at if xp is np else vk.add_at)(a, i, as_it_is_now(xp, b))
    else:
        index, value = ASSIGNED[kind](xp, a, b, i)
        a[index] = as_it_is_now(xp, value)


def several(xp, plan, i, *given):
    """Steps on the arguments and on what is made of them. Any of those may be returned."""
    choose, values = random.Random(plan), list(given)
    for _ in range(1 + plan % 7):
        a, b = choose.choices(values, k=2)
        if choose.random() < 0.6:
            assign(xp, choose.randrange(len(ASSIGNED) + 1), a, b, i)
        else:
            values.append(derive(xp, choose.choice(DERIVED), a, b, i))
    return choose.choices(values, k=2)


def run(seed, length, plans=14):
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    compiled = [vk.compile(lambda *x, n=n: several(vk, seed * plans + n, *x)) for n in range(plans)]
    live = {dtype: [] for dtype in DTYPES}
    for _ in range(length):
        dtype, roll = choose.choice(DTYPES), choose.random()
        pairs = live[dtype]
        if roll < 0.08 or not pairs:
            array = rng.integers(0, 256, (SIDE, SIDE), dtype)
            pairs.append((vk.asarray(array), array))
            continue
        (a, host_a), (b, host_b) = choose.choices(pairs, k=2)
        host_i = rng.integers(-SIDE, SIDE, SIDE, np.int32)
        i = vk.asarray(host_i)
        if roll < 0.3:
            step = choose.choice(DERIVED)
            pairs.append((derive(vk, step, a, b, i), derive(np, step, host_a, host_b, host_i)))
        elif roll < 0.65:
            kind = choose.randrange(len(ASSIGNED) + 1)
            assign(vk, kind, a, b, i)
            assign(np, kind, host_a, host_b, host_i)
        elif roll < 0.85:
            n = choose.randrange(plans)
            expected = several(np, seed * plans + n, host_i, host_a, host_b)
            pairs += zip(compiled[n](i, a, b), expected, strict=True)
        elif roll < 0.9:
            assert_matches(a, host_a)
        elif roll < 0.902:
            a.device.empty_cache()
        else:
            del pairs[choose.randrange(len(pairs))]
        while len(pairs) > MOST_LIVE:
            assert_matches(*pairs.pop(choose.randrange(len(pairs))))
    for pairs in live.values():
        for tensor, array in pairs:
            assert_matches(tensor, array)
