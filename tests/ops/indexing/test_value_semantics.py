"""An assignment changes one Tensor object, and costs the size of the update."""

import copy
import operator
import threading
import warnings

import numpy as np
import pytest

import vkops as vk
from vkops.testing import long_integers
from vkops.testing._cases import all_cases
from vkops.testing._values import on_device

SHARING = {
    "reshape": lambda x: x.reshape(-1),
    "whole slice": lambda x: x[:],
    "copy.copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "plus": operator.pos,
    "np.positive": np.positive,
    "astype": lambda x: x.astype(x.dtype),
    "stored": lambda x: x.stored,
    "compiled": vk.compile(lambda x: x),
}


@pytest.mark.parametrize("share", SHARING.values(), ids=SHARING)
def test_tensors_that_share_memory_part_at_an_assignment(lavapipe, share):
    x = vk.arange(4)
    y = share(x)
    x[0] = 7
    z = share(x)
    z[1] = 8
    assert [t.tolist() for t in (x, y, z)] == [[7, 1, 2, 3], [0, 1, 2, 3], [7, 8, 2, 3]]


@long_integers()
def test_no_op_returns_its_operand():
    for case in {(case.op, case.kind[0]): case for case in all_cases() if not case.waits}.values():

        def call(case=case):
            operands = on_device(case.args, None)
            result = case.function(*operands, **case.kwargs)
            assert not any(result is operand for operand in operands), case.op

        assert vk.validate(call)


def test_queued_work_keeps_the_old_values(driver):
    x = vk.zeros(1000, "int32")
    sums = []
    for step in range(50):
        x[step * 20 : step * 20 + 20] = 1
        sums.append(x.sum())
    assert [total.item() for total in sums] == list(range(20, 1001, 20))


def test_the_tensor_may_be_its_own_value_and_index(lavapipe):
    x = vk.arange(1000)
    x[::-1] = x
    assert x.tolist() == list(range(1000))[::-1]
    x[x] = x
    assert x.tolist() == list(range(1000))
    y = vk.zeros(3)
    x = vk.ones(3)
    x[...] = y
    x[0] += 2
    assert (x.tolist(), y.tolist()) == ([2, 0, 0], [0, 0, 0])


def test_packed_weights_follow_an_assignment(lavapipe):
    x, w = vk.ones((40, 64), "int8"), vk.ones((32, 64), "int8")
    assert vk.linear(x, w)[0, :2].tolist() == [64, 64]
    w[1] = 2
    assert vk.linear(x, w)[0, :2].tolist() == [64, 128]


def test_a_scalar_is_not_fused_with_its_old_value(lavapipe):
    gain = vk.asarray(2.0)
    gain[()] = 3
    assert vk.compile(lambda x: x * gain)(vk.ones(1)).item() == 3


def test_a_row_of_a_large_tensor_takes_no_copy_and_no_submission(lavapipe):
    x, row = vk.zeros((2**14, 1024)), vk.ones(1024)
    position, rows = vk.asarray(5), vk.asarray([1, 2])
    stream, where = lavapipe._backend.stream, id(x._storage)
    vk.synchronize()
    before = stream.submissions
    for _ in range(5):
        x[3] = x[position] = x[rows] = row
    assert (stream.submissions, id(x._storage)) == (before, where)
    assert x[:7, 9].tolist() == [0, 1, 1, 1, 0, 1, 0]


def test_threads_may_fill_one_tensor(lavapipe):
    x = vk.zeros((4, 300), "int32")

    def fill(row):
        for column in range(300):
            x[row, column] = 1
            x.reshape(-1).sum()

    threads = [threading.Thread(target=fill, args=(row,)) for row in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert x.numpy().all()


def test_an_assignment_to_a_temporary_warns(lavapipe):
    x = vk.zeros((2, 2), "int32")
    with pytest.warns(vk.LostAssignmentWarning, match=r"x\[i, j\] = v") as caught:  # noqa: PT031
        x[0][1] = 1
        x.T[:1] = 1
        x.ravel()[0] += 1
        x[0].fill(1)
        vk.add_at(x[0], [0], 1)
        for xp in (vk, np):
            xp.add.at(x.ravel(), [0], 1)
            xp.fill_diagonal(x[:2], 1)
            xp.put_along_axis(x[0], np.array([0]), 1, 0)
    assert [warning.filename for warning in caught] == [__file__] * 11
    assert not x.numpy().any()


def test_an_assignment_to_a_kept_tensor_does_not_warn(lavapipe):
    x, held = vk.zeros((1, 2), "int32"), {"x": vk.zeros((1, 2), "int32")}
    with warnings.catch_warnings(action="error"):
        held["x"].fill(0)
        x[0] = held["x"][0] = 1
        held["x"].__setitem__(0, 2)
        for xp in (vk, np):
            xp.fill_diagonal(held["x"], 3)
            xp.put_along_axis(held["x"], np.array([[0]]), 4, 1)
            xp.add.at(held["x"], 0, 1)
            xp.add.at(x, 0, 1)
        vk.add_at(held["x"], 0, 1)
    assert (x.tolist(), held["x"].tolist()) == ([[3, 3]], [[6, 5]])


def test_validate_checks_an_assignment_and_changes_nothing(lavapipe):
    kept = vk.zeros(3)

    def assign(x, value):
        x[1:] = kept[1:] = value
        return x

    assert vk.validate(assign, vk.Spec(3, "int8"), 1).output == vk.Spec(3, "int8")
    assert "does not broadcast" in vk.validate(assign, kept, vk.Spec(3, "int8")).reason
    assert kept.tolist() == [0, 0, 0]
