"""Sums and products of complex numbers, as one chain over their parts in memory's order."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vkops._capabilities import Capabilities
from vkops._dtypes import is_complex, part_dtype
from vkops._kernels.dispatch import Dispatch, Input
from vkops._kernels.elementwise.codes import Domain, Op
from vkops._kernels.elementwise.expression import Operand, Step, Term, constant
from vkops._kernels.elementwise.plain import plain_step
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.task import Task
from vkops._spec import Spec


@dataclass(frozen=True)
class OnPairs(Task):
    """It fuses with nothing, as only this kernel keeps a number's parts in neighbouring lanes.

    The operands have the output's dtype, but the first of a product may have that of its parts.
    """

    output: Spec
    op: Op
    a: Spec
    b: Spec

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        part = part_dtype(self.output.dtype)
        a, b = (
            Operand(Input(index), (*spec.shape, 1 + is_complex(spec.dtype)), part)
            for index, spec in enumerate((self.a, self.b))
        )
        root = self._product(a, b) if self.op is Op.MULTIPLY else plain_step(self.op, (a, b), part)
        return Elementwise(Spec((*self.output.shape, 2), part), root).dispatches(device)

    def _product(self, a: Term, b: Term) -> Step:
        times = functools.partial(plain_step, Op.MULTIPLY, dtype=a.dtype)
        parts: Sequence[Term] = a, constant(np.zeros((), a.dtype))
        if is_complex(self.a.dtype):
            parts = _moved(Op.FIRST_OF_PAIR, a), _moved(Op.SECOND_OF_PAIR, a)
        turned = times((_moved(Op.SWAP_PAIR, b), constant(np.array([-1, 1], a.dtype))))
        return plain_step(Op.ADD, (times((parts[0], b)), times((parts[1], turned))), a.dtype)


def _moved(op: Op, x: Term) -> Step:
    return Step(op, Domain.BITS, (x,), x.dtype)
