"""A task may have several outputs, wherever it runs."""

from dataclasses import dataclass

import numpy as np
from compiled import dispatches

import vkops as vk
from vkops._kernels.dispatch import Output
from vkops._kernels.elementwise.codes import Op
from vkops._kernels.elementwise.expression import operands
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._ops.engine import apply_several


@dataclass(frozen=True)
class SumAndDifference(Task):
    output: vk.Spec

    @property
    def more_outputs(self):
        return (vk.Spec(self.output.shape, "int16"),)

    def dispatches(self, device):
        sources = operands(self.output, self.output)
        parts = [
            Elementwise(spec, plain_step(op, sources, spec.dtype), Output(index))
            for index, (op, spec) in enumerate(
                zip((Op.ADD, Op.SUBTRACT), self.outputs, strict=True)
            )
        ]
        return [dispatch for part in parts for dispatch in part.dispatches(device)]


def check(a, b):
    return SumAndDifference(a)


def both(a, b):
    return apply_several(check, (a, b))


def tensors():
    return vk.asarray(np.int32([5, 7])), vk.asarray(np.int32([1, 9]))


def test_eagerly_and_in_validate(driver):
    assert [each.tolist() for each in both(*tensors())] == [[6, 16], [4, -2]]
    assert vk.validate(lambda *pair: both(*pair)[1], *tensors()).output == vk.Spec((2,), "int16")


def test_compiled(driver):
    a, b = tensors()
    assert dispatches(both, a, b) == 2
    assert dispatches(lambda a, b: both(a, b)[1] * 2, a, b) == 3
    assert dispatches(lambda a, b: both(a, b)[0] * both(a, b)[1], a, b) == 3
    assert dispatches(lambda x: x + both(a, b)[1], +a) == 1
