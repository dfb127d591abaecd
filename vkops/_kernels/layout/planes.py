"""Plans the transposes that need only registers: interleave.comp and deinterleave.comp."""

import math

from vkops._capabilities import Capabilities
from vkops._kernels.common import (
    ceil_div,
    divisor,
    with_vectors,
    workgroup_size,
    workgroups_for,
)
from vkops._kernels.layout.gather import gather_constants, widest_unit
from vkops._kernels.layout.index_map import IndexMap, encode
from vkops._plan import OUTPUT, VECTOR_BYTES, Dispatch, Input

_MOST_PLANES = 4  # with more, a GPU's neighbouring invocations touch memory too far apart
_VECTORS_PER_LINE = 4  # of a CPU's cache


def interleave(bytes_map: IndexMap, device: Capabilities) -> Dispatch | None:
    """The dispatch for a map whose innermost axis picks among a few contiguous planes."""
    element = widest_unit(bytes_map.grain())
    elements = bytes_map.widened(element)
    *outer, planes = elements.axes
    if element == VECTOR_BYTES or planes.size > _MOST_PLANES or not outer:
        return None
    if outer[-1].stride != 1 or outer[-1].size * element < VECTOR_BYTES:
        return None
    plane = IndexMap(tuple(outer), elements.offset).in_bytes(element)
    unit = widest_unit(plane.grain(), planes.stride * element)
    plane = plane.widened(unit)
    buffer, constants, push = encode([plane])
    constants |= gather_constants(device, unit, plane.run_length(), plane.inner.stride)
    vectors = ceil_div(bytes_map.size, VECTOR_BYTES)
    stride = planes.stride * element // unit
    return Dispatch(
        with_vectors("layout/interleave", device),
        (OUTPUT, Input(0), buffer),
        workgroups_for(ceil_div(vectors, planes.size), device),
        constants | {"PLANES": planes.size, "BYTES": element},
        push | {"vectors": vectors, "plane_units": plane.size, "plane_stride": stride},
    )


def deinterleave(bytes_map: IndexMap, device: Capabilities) -> Dispatch | None:
    """The dispatch for a transpose whose blocks are aligned vectors on both sides."""
    element = widest_unit(bytes_map.grain())
    elements, per_vector = bytes_map.widened(element), VECTOR_BYTES // element
    down, inner = elements.turning_axis(), elements.inner
    if down is None or per_vector == 1:
        return None
    rows = elements.shape[down]
    starts = (axis.stride for index, axis in enumerate(elements.axes[:-1]) if index != down)
    if math.gcd(elements.offset, inner.size, *starts) % per_vector:
        return None
    if inner.stride == rows <= _MOST_PLANES:
        planes, load_stride = rows, 1
    elif device.kind == "cpu" and math.gcd(inner.stride, rows) % per_vector == 0:
        # A CPU's cache does the work of a shared tile, without the cost of a barrier.
        planes, load_stride = per_vector, inner.stride // per_vector
    else:
        return None
    groups = math.prod(elements.shape[: down + 1]) // planes
    plane_vectors = math.prod(elements.shape[down + 1 :]) // per_vector
    buffer, constants, push = encode([elements])
    push |= {
        "bundle": divisor(math.gcd(rows // planes, _VECTORS_PER_LINE)),
        "plane_vectors": divisor(plane_vectors),
        "groups": groups,
        "load_stride": load_stride,
    }
    return Dispatch(
        with_vectors("layout/deinterleave", device),
        (OUTPUT, Input(0), buffer),
        workgroups_for(groups * plane_vectors, device),
        constants | {"WORKGROUP": workgroup_size(device), "PLANES": planes, "BYTES": element},
        push,
    )
