#version 450
// Copies through any index map. One invocation builds 16 bytes of output.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;

#include "gather.glsl"
#include "grid.glsl"
#include "one_source.glsl"

layout(push_constant) uniform Push {
    uint vectors;
    uint units;
    uint fill;
    uint fill_high;  // differs only for 64-bit elements
    uint map[PUSH_MAP_WORDS];
};

#include "index_map.glsl"

Run locate(uint position) { return follow_map(position); }

uvec4 background(uint vector) { return uvec2(fill, fill_high).xyxy; }

void main() {
    uint vector = flat_invocation();
    if (vector < vectors) result[vector] = to_vector(gather(vector, units));
}
