#version 450
// How many elements are true in each tile of a mask.
#include "masks.glsl"

layout(binding = 1) writeonly buffer Tallies { uint tallies[]; };

layout(push_constant) uniform Push { uint count; };

void main() {
    uint total;
    sum_before(bitCount(own_bits(count)), total);
    if (local_index() == 0u) tallies[flat_workgroup()] = total;
}
