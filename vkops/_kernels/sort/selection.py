"""A top k: radix selection cuts a long line down to a few entries, and only those are sorted."""

from collections.abc import Sequence

from vkops._capabilities import Capabilities
from vkops._kernels.common import ceil_div, divisor, team_size, workgroup_size
from vkops._kernels.sort.merging import MergeSort
from vkops._plan import Buffer, Dispatch, Input

_ITEMS = 16  # as in the shader
_LEAST_WORKGROUP = 32
_LEAST_GAIN = 4  # so many entries of a span for each that is kept


class Selection(MergeSort):
    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        source: Buffer = Input(0)
        length, most = self.lines.length, workgroup_size(device)
        selecting: list[Dispatch] = []
        # Candidates get another dispatch only if sorting them would cost more.
        while length >= _ITEMS * _LEAST_WORKGROUP * (2 if selecting else 1):
            workgroup = min(team_size(length, _ITEMS), most)
            spans = ceil_div(length, _ITEMS * workgroup)
            least, longer = divmod(length, spans)
            if least < _LEAST_GAIN * self.count:
                break
            entries = spans * self.count
            store = self._store(entries)
            push = {
                "lines": self._lines(length, self.count, entries),
                "order": self.order.value,
                "line_count": divisor(self._line_count),
                "spans": spans,
                "least": least,
                "longer": longer,
            }
            selecting.append(
                Dispatch(
                    "sort/select",
                    (Input(0), store, store, source),
                    self._line_count * spans,
                    self._constants(workgroup, length, is_last=False),
                    push,
                    moved=self._store(length).nbytes,
                )
            )
            source, length = store, entries
        return [*selecting, *self._sorting(source, length, device)]
