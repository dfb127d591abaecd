#version 450
// Runs elementwise steps, and also writes a range of their results into a selection, as
// scatter.comp would. An invocation has one vector of the results.
#extension GL_EXT_control_flow_attributes : require
#include "divide.glsl"
#include "grid.glsl"
#include "layout_codes.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint TYPE = 0;

layout(binding = 0) writeonly buffer Target { uvec4 target[]; };
layout(binding = 1) writeonly buffer Results { uvec4 results[]; };

layout(push_constant) uniform Push {
    Divisor inner;
    Divisor picks;
    uint size;
    uint stride;
    uint vectors;
    uint site;
    uint map[PUSH_SCATTER_MAP_WORDS];
    uint first, count;  // the range
};

#include "picks.glsl"
#define FIRST_BINDING 4
#include "../elementwise/chain.glsl"

uvec4 quad_of(uint vector, uint quad) {
    return run_chain(16u / BYTES_OF(TYPE) * vector + 4u * quad + uvec4(0, 1, 2, 3), uvec4(0));
}

void main() {
    uint vector = flat_invocation(), address;
    if (vector >= vectors) return;
    uvec4 value = quad_of(vector, 0u);
    if (BYTES_OF(TYPE) == 2u) value = uvec4(pack_shorts(value), pack_shorts(quad_of(vector, 1u)));
    results[vector] = value;
    if (vector - first < count && find(vector - first, address)) target[address] = value;
    REPORT_FAULT();
}
