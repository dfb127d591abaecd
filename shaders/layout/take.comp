#version 450
// Picks slices by indices on the device. The output is [outer, picks, inner] and the source is
// [outer, sizes..., inner]; each pick has `depth` indices. One out of range is clamped.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 3) const uint INDEX_TYPE = 0;

#include "divide.glsl"
#include "gather.glsl"
#include "grid.glsl"
#include "one_source.glsl"
#include "types.glsl"
#define FAULTS_BINDING 3
#include "faults.glsl"

layout(binding = 2) readonly buffer Indices { uint indices[]; };

layout(push_constant) uniform Push {
    Divisor inner;
    Divisor picks;
    uint vectors;
    uint units;
    uint depth;
    uint site;
    uint sizes[PUSH_MAP_WORDS];
};

uint index_at(uint place, uint size) {
    uint index;
    if (BYTES_OF(INDEX_TYPE) == 8u) {
        index = narrowed_index(indices[2u * place], indices[2u * place + 1u], INDEX_TYPE);
    } else {
        index = lane_of(indices[word_of(place, INDEX_TYPE)], place, INDEX_TYPE);
    }
    bool from_end = IS_SIGNED(INDEX_TYPE) && int(index) < 0;
    note_index(index, IS_SIGNED(INDEX_TYPE), size, index + (from_end ? size : 0u) < size);
    return from_end ? uint(max(int(index + size), 0)) : min(index, size - 1u);
}

Run locate(uint position) {
    uint within = peel(position, inner);
    uint pick = peel(position, picks);
    uint slice = position * sizes[0] + index_at(pick * depth, sizes[0]);
    for (uint axis = 1u; axis < depth; axis++) {
        slice = slice * sizes[axis] + index_at(pick * depth + axis, sizes[axis]);
    }
    return Run(0u, slice * inner.value + within, inner.value - within, 1u);
}

uvec4 background(uint vector) { return uvec4(0u); }

void main() {
    uint vector = flat_invocation();
    if (vector < vectors) result[vector] = to_vector(gather(vector, units));
    REPORT_FAULT();
}
