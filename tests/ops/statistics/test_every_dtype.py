"""The cases that `vkops check` has for these families. Each dtype builds some thirty kernels."""

import pytest
from harness import guarded

from ci.as_gpu import as_gpu
from vkops.testing._cases import family_cases

KINDS = [
    pytest.param({"int64", "bfloat16"}, marks=pytest.mark.slow, id="the widest and a narrow one"),
    pytest.param(None, marks=pytest.mark.long, id="all"),
]


@pytest.mark.parametrize("kinds", KINDS)
@pytest.mark.parametrize("family", ["scan", "sort", "statistics"])
def test_cases_match_their_references(lavapipe, family, kinds):
    device = as_gpu(lavapipe)
    for case in family_cases(family):
        if kinds is None or case.kind in kinds:
            with guarded(device):
                case.check(device)
