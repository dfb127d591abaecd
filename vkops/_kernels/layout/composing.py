"""One index map in place of two, where the second's positions are the first's addresses."""

from vkops._arguments import Shape
from vkops._kernels.layout.codes import Border
from vkops._kernels.layout.index_map import Axis, IndexMap


def composed(outer: IndexMap, inner: IndexMap) -> IndexMap | None:
    """The map with `outer`'s axes that reads what `inner` gives where `outer` points.

    There is one if each axis of `outer` moves along a single axis of `inner`. Where both have
    constant borders, the caller sees to it that they hold the same value.
    """
    inner = inner.merged(padded_too=False)
    if inner.border not in (Border.NONE, Border.CONSTANT):
        return None
    if inner.border != Border.NONE and outer.border not in (Border.NONE, Border.CONSTANT):
        return None
    units = [axis.stride for axis in IndexMap.dense(inner.shape).axes]
    axes, offset = [axis._replace(stride=0) for axis in outer.axes], inner.offset
    left = [place for place, axis in enumerate(outer.axes) if axis.extent > 1 and axis.stride]
    for along, unit in zip(inner.axes, units, strict=True):
        start = outer.offset // unit % along.size
        steps = {i: outer.axes[i].stride // unit for i in left if outer.axes[i].stride % unit == 0}
        left = [place for place in left if place not in steps]
        moves = [step * (outer.axes[place].extent - 1) for place, step in steps.items()]
        low, high = (start + sum(pick(move, 0) for move in moves) for pick in (min, max))
        if low < 0 or high >= along.size:
            return None
        if low < along.before or high >= along.size - along.after:
            if len(steps) != 1:
                return None
            ((place, step),) = steps.items()
            axes[place], start = _into_border(axes[place], start, step, along)
            if axes[place].extent <= 0:
                return None
        offset += (start - along.before) * along.stride
        for place, step in steps.items():
            axes[place] = axes[place]._replace(stride=step * along.stride)
    padded = any(axis.padded for axis in axes)
    return IndexMap(tuple(axes), offset, max(outer.border, inner.border) if padded else Border.NONE)


def _into_border(axis: Axis, start: int, step: int, along: Axis) -> tuple[Axis, int]:
    """`axis` with the positions that fall in `along`'s border added to its own, and its start."""
    first, last = along.before, along.size - along.after - 1
    near, far = (first - start, last - start) if step > 0 else (start - last, start - first)
    skipped, reached = max(-(-near // abs(step)), 0), min(far // abs(step) + 1, axis.extent)
    after = axis.after + axis.extent - reached
    return axis._replace(before=axis.before + skipped, after=after), start + skipped * step


def reshaped(index_map: IndexMap, shape: Shape) -> IndexMap | None:
    """The same elements in the same order, with an axis for each of `shape`."""
    return composed(IndexMap.dense(shape), index_map)
