// A tile of a bool mask, 16 elements to an invocation.
#ifndef MASKS_GLSL
#define MASKS_GLSL

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 16;

#include "prefix.glsl"
#include "grid.glsl"

const uint TILE = 16u * WORKGROUP;

layout(binding = 0) readonly buffer Mask { uvec4 mask[]; };

// A bit for each of the invocation's elements, of `count` in all.
uint own_bits(uint count) {
    uint first = flat_workgroup() * TILE + 16u * local_index();
    if (first >= count) return 0u;
    uvec4 nibbles = (mask[first / 16u] & 0x01010101u) * 0x10204080u >> 28 << uvec4(0, 4, 8, 12);
    return (nibbles.x | nibbles.y | nibbles.z | nibbles.w) & (1u << min(count - first, 16u)) - 1u;
}

#endif
