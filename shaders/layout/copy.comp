#version 450
// Copies a contiguous, aligned range.

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;

#include "grid.glsl"
#include "one_source.glsl"

layout(push_constant) uniform Push {
    uint vectors;
    uint first;
};

void main() {
    uint vector = flat_invocation();
    if (vector < vectors) result[vector] = source_vectors[first + vector];
}
