"""An update that leaves its input as it is, like any other task."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkops._capabilities import Capabilities
from vkops._kernels.layout.index_map import IndexMap
from vkops._kernels.layout.remap import Remap
from vkops._kernels.views import View
from vkops._plan import Dispatch, Task, Update
from vkops._spec import Spec


@dataclass(frozen=True)
class OnCopy(Task):
    update: Update

    @property
    def output(self) -> Spec:
        return self.update.output

    @property
    def more_outputs(self) -> tuple[Spec, ...]:  # type: ignore[override]
        return self.update.more_outputs

    def with_view(self, index: int, view: View, device: Capabilities) -> Task | None:
        update = self.update.with_view(index, view, device)
        return OnCopy(update) if isinstance(update, Update) else None

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        copy = Remap(self.output, self.output, (IndexMap.dense(self.output.shape),))
        return [*copy.dispatches(device), *self.update.dispatches(device)]
