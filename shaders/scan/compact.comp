#version 450
// The indices of a mask's true elements, cut or filled to `size`. A tile's pass through shared
// memory, so that neighbouring invocations write neighbouring words.
#include "vector.glsl"
#include "masks.glsl"

layout(constant_id = 1) const bool WIDE = false;  // whether the indices are int64

layout(binding = 1) readonly buffer Starts { uint starts[]; };  // of each tile, and then the total
layout(binding = 2) writeonly buffer Result { uint result[]; };
layout(binding = 2) writeonly buffer WideResult { Pair wide_result[]; };

layout(push_constant) uniform Push {
    uvec2 fill;
    uint count;
    uint tiles;
    uint size;
};

shared uint found[TILE];

void store(uint at, uvec2 index) {
    if (WIDE) wide_result[at] = to_pair(index);
    else result[at] = index.x;
}

void main() {
    uint local = local_index(), first = flat_workgroup() * TILE, bits = own_bits(count), total;
    for (uint at = sum_before(bitCount(bits), total); bits != 0u; bits &= bits - 1u) {
        found[at++] = first + 16u * local + findLSB(bits);
    }
    barrier();
    uint start = starts[min(flat_workgroup(), tiles)];
    for (uint at = local; at < total && start + at < size; at += WORKGROUP) store(start + at, uvec2(found[at], 0));
    uint end = min(first + TILE, size);
    for (uint at = max(first, starts[tiles]) + local; at < end; at += WORKGROUP) store(at, fill);
}
