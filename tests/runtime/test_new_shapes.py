"""An elementwise op on a new shape takes the plan of an earlier one."""

import numpy as np
import pytest

import vkops as vk
from vkops import _native
from vkops._ops import engine
from vkops.testing import assert_matches
from vkops.testing._case import random_array

QUANT = vk.Quant(0.05, 3)
OPS = {
    "add": ("float32", lambda x: x + x),
    "scalar": ("uint8", lambda x: x * 3),
    "table": ("int8", lambda x: vk.tanh(x.with_quant(QUANT), out_quant=vk.Quant(1 / 128))),
    "where": ("int64", lambda x: vk.where(x > 5, x, 7)),
    "astype": ("float16", lambda x: x.astype("int16")),
    "double": ("float64", lambda x: x - 0.5),
}
SHAPES = (7,), (2,), (3, 11), (1,), (1025,), (4, 1, 4), (0,), (), (70_001,), (5, 5)


@pytest.fixture
def programs(monkeypatch):
    """The dispatches of each program that is made, without their pipelines and their work."""
    made, program = [], _native.Program

    def note(dispatches, most_work):
        made.append([each[1:-1] for each in dispatches])
        return program(dispatches, most_work)

    monkeypatch.setattr(_native, "Program", note)
    return made


@pytest.mark.parametrize("name", OPS)
def test_the_same_dispatch_as_planning_gives(planned, programs, name):
    (dtype, op), device = OPS[name], planned._without()
    for shape in SHAPES:
        array = random_array(np.random.default_rng(0), shape, dtype)
        programs.clear()
        found, ours = op(vk.asarray(array, device=device)), programs.copy()
        programs.clear()
        assert_matches(found, op(vk.asarray(array, device=planned._without())))
        assert ours == programs


def test_only_the_first_shape_is_checked(lavapipe, monkeypatch):
    checks, checked = [], engine._checked
    monkeypatch.setattr(engine, "_checked", lambda *given: checks.append(0) or checked(*given))
    with lavapipe._without():
        xs = [vk.asarray(np.ones(n, np.float32)) for n in range(2, 40)]
        assert [(x * x).shape for x in xs] == [x.shape for x in xs]
        assert len(checks) == 1
        with pytest.raises(vk.ShapeError):
            xs[0] * xs[1]
        assert vk.compile(lambda y: y + xs[5] * xs[5])(xs[5]).tolist() == [2] * 7
