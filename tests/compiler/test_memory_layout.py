"""Temporaries that are alive together never overlap."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from vkops._compiler.passes.memory import Lifetime, lay_out

LIVES = st.tuples(st.integers(0, 1000), st.integers(0, 8), st.integers(0, 5))


@settings(max_examples=200)
@given(st.lists(LIVES, max_size=20), st.sampled_from([1024, 2**30]))
def test_no_overlap_and_no_arena_past_the_limit(lives, largest):
    lifetimes = {
        n: Lifetime(size, first, first + span) for n, (size, first, span) in enumerate(lives)
    }
    layout = lay_out(lifetimes, 64, largest)
    assert all(size <= largest for size in layout.arenas)
    for key, (arena, offset) in layout.places.items():
        assert offset % 64 == 0
        assert offset + lifetimes[key].nbytes <= layout.arenas[arena]
    for (i, a), (j, b) in itertools.combinations(lifetimes.items(), 2):
        (a_arena, a_start), (b_arena, b_start) = layout.places[i], layout.places[j]
        if a_arena == b_arena and a.first <= b.last and b.first <= a.last:
            assert a_start + a.nbytes <= b_start or b_start + b.nbytes <= a_start
