"""Sorts long rows a byte at a time, from the lowest: count the digits, scan the counts, move."""

from collections.abc import Iterator, Sequence

from vkops._capabilities import Capabilities
from vkops._dtypes import INT32, UINT32
from vkops._kernels.common import ceil_div, divisor, has_subgroups, type_code, with_subgroups
from vkops._kernels.reduce.codes import Fold
from vkops._kernels.reduce.folding import WORD_BYTES, Folding
from vkops._kernels.scan.scan import Scan
from vkops._kernels.sort.sorting import Sorting
from vkops._plan import Buffer, Dispatch, Input, Scratch, Span, Value, round_up
from vkops._spec import Spec

_DIGITS = 256
_MOST_SQUADS = 8  # each has a count for every digit
_ROOMY = 2**15  # bytes of shared memory for 4,096 words beside those counts
_PORTABLE_TILE = 128, 8


class RadixSort(Sorting):
    """For whole lines whose elements are neighbours."""

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        return list(self._passes(device))

    def _passes(self, device: Capabilities) -> Iterator[Dispatch]:
        (rows, length, _), dtype = self.lines, self.x.dtype
        by_subgroups = has_subgroups(device) and device.limits.max_shared_bytes >= _ROOMY
        workgroup, items = self._tile(device) if by_subgroups else _PORTABLE_TILE
        tiles = ceil_div(length, workgroup * items)
        counted = Spec((rows, tiles + 1, _DIGITS), INT32)
        counts, sums = Scratch(counted.nbytes), Scratch(counted.nbytes)
        scan = Scan(counted, 1, tiles, INT32, Folding(Fold.INTEGER_SUM), delayed=True)
        scanning = scan.between(counts, sums, device)

        # The places follow the elements in one buffer, so that a pass needs only four bindings.
        carried = dtype if dtype.itemsize >= WORD_BYTES else UINT32
        places_at = round_up(self.x.size * carried.itemsize, device.limits.offset_alignment)
        place_bytes = WORD_BYTES * (self.x.size if self.wants_places else 1)
        spares = [Scratch(places_at + place_bytes) for _ in range(2)]

        source: Buffer = Input(0)
        for byte in range(dtype.itemsize):
            first, last, spare = byte == 0, byte == dtype.itemsize - 1, spares[byte % 2]
            constants = {
                "WORKGROUP": workgroup,
                "ITEMS": items,
                "TYPE": type_code(dtype),
                "SOURCE_TYPE": type_code(dtype if first else carried),
            }
            push: dict[str, Value] = {
                "order": self.order.value,
                "tiles": divisor(tiles),
                "row_length": length,
                "shift": 8 * byte,
                "source_places": 0 if first else places_at // WORD_BYTES,
                "wants_elements": self.wants_elements or not last,
                "wants_places": self.wants_places,
            }
            yield Dispatch("sort/count_digits", [source, counts], rows * tiles, constants, push)
            yield from scanning
            parts = Span(spare, 0, places_at), Span(spare, places_at, place_bytes)
            move = Dispatch(
                "sort/move_digits",
                [source, sums, *(self.results() if last else parts)],
                rows * tiles,
                constants | {"RESULT_TYPE": type_code(dtype if last else carried)},
                push,
            )
            yield with_subgroups(move, device) if by_subgroups else move
            source = spare

    def _tile(self, device: Capabilities) -> tuple[int, int]:
        """The invocations of a workgroup of subgroups, and the elements that each holds."""
        limits = device.limits
        workgroup = min(_DIGITS, _MOST_SQUADS * limits.subgroup_size, limits.max_invocations)
        return 1 << workgroup.bit_length() - 1, 8 if self.x.dtype.itemsize > WORD_BYTES else 16
