#version 450
// Reads a selection, which is [outer, picks, inner]: the map's address, moved by each pick's index.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;

#include "divide.glsl"
#include "gather.glsl"
#include "grid.glsl"
#include "indices.glsl"
#include "one_source.glsl"

layout(push_constant) uniform Push {
    Divisor inner;
    Divisor picks;
    uint size;
    uint stride;
    uint vectors;
    uint units;
    uint site;
    uint map[PUSH_PICK_MAP_WORDS];
};

#include "index_map.glsl"

Run locate(uint position) {
    Run run = follow_map(position);
    run.count = min(run.count, inner.value - peel(position, inner));
    run.address += clamped_index_at(peel(position, picks), size) * stride;
    return run;
}

uvec4 background(uint vector) { return uvec4(0u); }

void main() {
    uint vector = flat_invocation();
    if (vector < vectors) result[vector] = to_vector(gather(vector, units));
    REPORT_FAULT();
}
