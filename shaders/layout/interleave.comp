#version 450
// Weaves a few planes into one, as NCHW to NHWC does for an image. The map describes the first
// plane. One invocation gathers 16 bytes of each plane and shuffles them in registers.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 3) const uint PLANES = 2;
layout(constant_id = 4) const uint BYTES = 4;  // of an element: 1, 2, 4 or 8

#include "gather.glsl"
#include "grid.glsl"
#include "one_source.glsl"

layout(push_constant) uniform Push {
    uint vectors;
    uint plane_units;
    uint plane_stride;
    uint map[PUSH_MAP_WORDS];
};

#include "index_map.glsl"

const uint PIECE = BYTES < 4u ? BYTES : 4u;  // the bytes that move together within a word

uint plane_offset;

Run locate(uint position) {
    Run run = follow_map(position);
    run.address += plane_offset;
    return run;
}

uvec4 background(uint vector) { return uvec4(0u); }

void main() {
    uint block = flat_invocation();
    if (block * PLANES >= vectors) return;
    uvec4 planes[PLANES];
    [[unroll]] for (uint plane = 0u; plane < PLANES; plane++) {
        plane_offset = plane * plane_stride;
        planes[plane] = gather(block, plane_units);
    }
    [[unroll]] for (uint part = 0u; part < PLANES; part++) {
        uvec4 value = uvec4(0u);
        [[unroll]] for (uint to = 0u; to < 16u; to += PIECE) {
            uint element = (16u * part + to) / BYTES;
            uint from = element / PLANES * BYTES + to % BYTES;
            uint bits = planes[element % PLANES][from / 4u] >> (from % 4u * 8u);
            value[to / 4u] |= (bits & ~0u >> (32u - 8u * PIECE)) << (to % 4u * 8u);
        }
        if (block * PLANES + part < vectors) result[block * PLANES + part] = value;
    }
}
