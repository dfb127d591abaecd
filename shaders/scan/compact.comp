#version 450
// The indices of a mask's true elements, cut or filled to `size`. A tile's pass through shared
// memory, so that neighbouring invocations write neighbouring words.
#include "masks.glsl"

layout(binding = 1) readonly buffer Starts { uint starts[]; };  // of each tile, and then the total
layout(binding = 2) writeonly buffer Result { uint result[]; };

layout(push_constant) uniform Push {
    uint count;
    uint tiles;
    uint size;
    uint fill;
};

shared uint found[TILE];

void main() {
    uint local = local_index(), first = flat_workgroup() * TILE, bits = own_bits(count), total;
    for (uint at = sum_before(bitCount(bits), total); bits != 0u; bits &= bits - 1u) {
        found[at++] = first + 16u * local + findLSB(bits);
    }
    barrier();
    uint start = starts[min(flat_workgroup(), tiles)];
    for (uint at = local; at < total && start + at < size; at += WORKGROUP) result[start + at] = found[at];
    uint end = min(first + TILE, size);
    for (uint at = max(first, starts[tiles]) + local; at < end; at += WORKGROUP) result[at] = fill;
}
