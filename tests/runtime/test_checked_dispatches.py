"""The cases of `vkops check` for unusual dispatches do reach them."""

from ci.kernels.calls import recording
from vkops.testing._cases import family_cases
from vkops.testing._cases.dispatches import as_on_a_gpu, by_address, in_pieces


def ops_that_miss(device, as_if, is_reached):
    def misses(case):
        with recording(device) as steps:
            case.check(device)
        return not any(map(is_reached, steps))

    cases = [case for case in family_cases("dispatches") if case.as_if is as_if]
    assert len(cases) > 10
    return [case.op for case in cases if misses(case)]


def test_every_engine_runs_in_pieces(lavapipe):
    assert ops_that_miss(lavapipe, in_pieces, lambda step: len(step.pieces) > 1) == []


def test_every_engine_runs_by_address(lavapipe):
    assert ops_that_miss(lavapipe, by_address, lambda step: step.recipe.edits.addressed) == []


def test_a_cpu_runs_the_kernels_with_subgroups(lavapipe):
    plain = ops_that_miss(lavapipe, as_on_a_gpu, lambda step: step.recipe.full_subgroups)
    assert {"sum", "softmax", "cumsum", "argsort", "linear", "attention"}.isdisjoint(plain)
