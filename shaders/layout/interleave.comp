#version 450
// Weaves a few planes into one, as NCHW to NHWC does for an image. The map describes the first
// plane. One invocation gathers 16 bytes of each plane and shuffles them in registers.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;

#include "gather.glsl"
#include "grid.glsl"
#include "one_source.glsl"
#include "planes.glsl"

layout(push_constant) uniform Push {
    uint vectors;
    uint plane_units;
    uint plane_stride;
    uint map[PUSH_MAP_WORDS];
};

#include "index_map.glsl"

uint plane_offset;

Run locate(uint position) {
    Run run = follow_map(position);
    run.address += plane_offset;
    return run;
}

uvec4 background(uint vector) { return uvec4(0u); }

void gather_plane(uint plane) {
    plane_offset = plane * plane_stride;
    block[plane] = gather(flat_invocation(), plane_units);
}

void main() {
    uint first = flat_invocation() * PLANES;
    if (first >= vectors) return;
    // No loop: a compiler may not unroll it around gather's own, and `block` then leaves the registers.
    gather_plane(0u), gather_plane(1u);
    if (PLANES > 2u) gather_plane(2u);
    if (PLANES > 3u) gather_plane(3u);
    [[unroll]] for (uint part = 0u; part < PLANES; part++) {
        if (first + part < vectors) result[first + part] = to_vector(transposed(part, PLANES));
    }
}
