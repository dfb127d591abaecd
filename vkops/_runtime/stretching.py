"""Gives an elementwise op's dispatch another number of elements, with no planning."""

from collections.abc import Sequence
from typing import NamedTuple

from vkops import _native
from vkops._capabilities import Capabilities
from vkops._kernels.dispatch import VECTOR_BYTES, Span
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.pieces import most_work
from vkops._kernels.task import Task
from vkops._runtime.programs import Linked, LinkedTask
from vkops._runtime.slow_doubles import HEAVY_WORK

_LARGEST_ITEM = 8


class Stretchable(NamedTuple):
    """A dispatch whose operands are scalars, or else have the output's shape."""

    step: Linked
    pipelines: Sequence[_native.Pipeline]
    itemsizes: list[int]  # for each binding; 0 if it does not grow
    count_word: int
    per_workgroup: int  # elements
    work_each: int
    most_work: int
    most: int  # elements; more would need pieces or spans, or be warned of

    @classmethod
    def of(
        cls,
        task: Task,
        plan: LinkedTask,
        pipelines: Sequence[_native.Pipeline],
        device: Capabilities,
    ) -> "Stretchable | None":
        if type(task) is not Elementwise or len(plan.steps) != 1 or device.tuned:
            return None
        (dispatch,), (step,), count = plan.dispatches, plan.steps, task.output.size
        per_workgroup = dispatch.constants["WORKGROUP"] * task.lanes(device)
        work_each, limits = -(-sum(each.work for each in step.pieces) // count), device.limits
        most = min(
            most_work(device) // work_each,
            limits.max_workgroups[0] * per_workgroup,
            limits.max_buffer_range // _LARGEST_ITEM // 2,
            (HEAVY_WORK - 1) * count // dispatch.work if dispatch.work else 2**31,
        )
        if count > most or len(step.pieces) != 1:
            return None
        itemsizes = [x.nbytes // count if isinstance(x, Span) else 0 for x in dispatch.buffers]
        word = step.recipe.shader.push_words["count"].start
        return cls(
            step, pipelines, itemsizes, word, per_workgroup, work_each, most_work(device), most
        )

    def program(self, count: int) -> _native.Program:
        bindings = [
            (slot, offset, -(-count * size // VECTOR_BYTES) * VECTOR_BYTES or nbytes, written)
            for (slot, offset, nbytes, written), size in zip(
                self.step.bindings, self.itemsizes, strict=True
            )
        ]
        push, grid = self.step.push.copy(), (-(-count // self.per_workgroup), 1)
        push[self.count_word] = count
        addressed, work = self.step.recipe.edits.addressed, self.work_each * count
        dispatch = self.pipelines[0], bindings, push, (0, 0), grid, addressed, work
        return _native.Program([dispatch], self.most_work)
