"""The sum of squared distances from the mean, which reads the data a second time."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._kernels.elementwise.expression import Step
from vkops._kernels.elementwise.task import Elementwise
from vkops._kernels.reduce.reduction import Reduction
from vkops._plan import OUTPUT, Dispatch, Scratch, Task
from vkops._spec import Spec


@dataclass(frozen=True, eq=False)
class Spread(Task):
    """Folds the distances as they are computed, where the device binds enough buffers for that."""

    distances: Step
    moments: Reduction

    @property
    def output(self) -> Spec:
        return self.moments.output

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        spec = Spec(self.moments.shape, self.moments.dtype)
        stored = Elementwise(spec, self.distances, Scratch(spec.nbytes))
        if not spec.size:
            return self.moments.between(stored.target, OUTPUT, device)
        if fused := self.moments.with_steps_before(0, stored.chain, device):
            return fused.dispatches(device)
        return [*stored.dispatches(device), *self.moments.between(stored.target, OUTPUT, device)]
