#version 450
// Parts aligned vectors into planes, as NHWC to NCHW does for an image. One invocation loads
// PLANES vectors, shuffles them in registers, and stores 16 bytes of each of a group of planes.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;

#include "divide.glsl"
#include "grid.glsl"
#include "layout_codes.glsl"
#include "one_source.glsl"
#include "planes.glsl"

layout(push_constant) uniform Push {
    Divisor bundle;  // groups that neighbouring invocations take, as they share cache lines
    Divisor plane_vectors;
    uint groups;
    uint load_stride;  // in vectors
    uint map[PUSH_MAP_WORDS];
};

#include "index_map.glsl"

void main() {
    uint rest = flat_invocation();
    uint group = peel(rest, bundle);
    uint across = peel(rest, plane_vectors);
    group += rest * bundle.value;
    if (group >= groups) return;
    uint first = group * PLANES * plane_vectors.value + across;
    uint source = follow_map(first * ELEMENTS_PER_VECTOR).address / ELEMENTS_PER_VECTOR;
    [[unroll]] for (uint part = 0u; part < PLANES; part++) {
        block[part] = to_words(source_vectors[source + part * load_stride]);
    }
    [[unroll]] for (uint plane = 0u; plane < PLANES; plane++) {
        uvec4 value = transposed(plane, ELEMENTS_PER_VECTOR);
        result[first + plane * plane_vectors.value] = to_vector(value);
    }
}
