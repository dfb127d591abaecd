"""What a tracer is told of the work that it records."""

import threading

import numpy as np
import pytest

import vkops as vk
from vkops._tracing import labelled, tracing


def labels_of(function):
    found = vk.compile(function).explain(np.ones((4, 4), np.float32))
    return {dispatch.op for dispatch in found}


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (vk.exp, "exp"),
        (lambda x: x @ x, "matmul"),
        (lambda x: x[[1], ::2], "getitem"),
        (lambda x: np.maximum(x, x), "maximum"),
        (lambda x: vk.stack([x, x]), "stack"),  # which calls other public ops
    ],
)
def test_work_is_named_after_the_op_that_the_user_called(function, name):
    assert labels_of(function) == {name}


def test_the_innermost_label_comes_before_any_op():
    def function(x):
        with labelled("block"):
            with labelled("layer"):
                inner = vk.exp(x)
            return vk.sort(inner)

    assert labels_of(function) == {"layer", "block"}


def test_a_label_ends_with_an_error_and_tracing_stays_in_its_thread():
    seen = []

    def function(x):
        with pytest.raises(vk.ShapeError), labelled("layer"):  # noqa: PT012
            thread = threading.Thread(target=lambda: seen.append(tracing()))
            thread.start()
            thread.join()
            x.reshape(3)
        return vk.exp(x)

    assert labels_of(function) == {"exp"}
    vk.compile(function)(vk.ones(4))
    assert seen == [None]


def test_another_thread_sees_a_variable_whole_while_it_is_traced():
    state, seen = vk.zeros(3), []

    def step(x):
        state[...] = state + x
        thread = threading.Thread(target=lambda: seen.append((state + 1).tolist()))
        thread.start()
        thread.join()

    vk.compile(step)(vk.ones(3))
    assert seen == [[1, 1, 1]]
    assert state.tolist() == [1, 1, 1]
