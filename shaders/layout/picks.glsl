// Where a position of a selection, which is [outer, picks, inner], lies in its tensor. The shader's
// push constants have `inner`, `picks`, `size` and `stride`, and a map after any that comes first.
#include "index_map.glsl"
#include "indices.glsl"

layout(constant_id = 4) const bool HAS_PICKS = false;

// Whether the position's pick is kept.
bool find(uint position, out uint address) {
    address = follow_axes(position, 1u + 3u * FRONT_RANK, RANK, false).address;
    if (!HAS_PICKS) return true;
    position = divide(position, inner);
    uint pick = peel(position, picks);
    if (INDEX_TYPE == TYPE_BOOL) return index_lane(pick) != 0u;
    uint index = index_at(pick, size);
    address += index * stride;
    return index < size;
}
