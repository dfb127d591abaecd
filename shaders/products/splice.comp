#version 450
// Writes `count` vectors from `start` on: a copy of the source's first `copied`, then zeros.
#include "grid.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;

layout(push_constant) uniform Parameters { uint start, count, copied; };

layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Target { uvec4 target[]; };

void main() {
    uint index = flat_invocation();
    if (index < count) target[start + index] = index < copied ? source[index] : uvec4(0);
}
