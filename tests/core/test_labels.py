"""What a tracer is told of the work that it records."""

import threading

import numpy as np
import pytest

import vkops as vk
from vkops._ops import labels
from vkops._tensor import Recorder


class Listener(Recorder):
    device = None

    def __init__(self):
        self.heard = []

    def record(self, task, operands):
        self.heard.append(labels.current())
        return vk.Tensor(task.output, self, None)


def labels_of(function):
    listener = Listener()
    function(vk.Tensor(vk.Spec((4, 4), "float32"), listener, None))
    return set(listener.heard)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (vk.exp, "exp"),
        (lambda x: x @ x, "matmul"),
        (lambda x: x[1:, ::2], "getitem"),
        (lambda x: np.maximum(x, x), "maximum"),
        (lambda x: vk.stack([x, x]), "stack"),  # which calls other public ops
    ],
)
def test_work_is_named_after_the_op_that_the_user_called(function, name):
    assert labels_of(function) == {name}


def test_the_innermost_label_comes_before_any_op():
    with labels.labelled("block"):
        with labels.labelled("layer"):
            assert labels_of(vk.exp) == {"layer"}
        assert labels_of(vk.exp) == {"block"}
    assert labels.current() is None


def test_a_label_ends_with_an_error_and_stays_in_its_thread():
    seen = []
    with pytest.raises(vk.ShapeError), labels.labelled("layer"):  # noqa: PT012
        thread = threading.Thread(target=lambda: seen.append(labels.current()))
        thread.start()
        thread.join()
        labels_of(lambda x: x.reshape(3))
    assert [*seen, labels.current()] == [None, None]
