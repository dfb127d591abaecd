#version 450
// Writes up to three operands side by side into a band of the output's columns. Where a vector
// reaches outside the band, those bytes are kept: another dispatch writes them, before or after.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 3) const bool ONLY_BAND = true;  // so there are no bytes to keep

#include "divide.glsl"
#include "gather.glsl"
#include "grid.glsl"
#include "vector.glsl"

layout(binding = 0) buffer Result { Vector result[]; };
layout(binding = 1) readonly buffer FirstWords { uint first_words[]; };
layout(binding = 1) readonly buffer FirstVectors { Vector first_vectors[]; };
layout(binding = 2) readonly buffer SecondWords { uint second_words[]; };
layout(binding = 2) readonly buffer SecondVectors { Vector second_vectors[]; };
layout(binding = 3) readonly buffer ThirdWords { uint third_words[]; };
layout(binding = 3) readonly buffer ThirdVectors { Vector third_vectors[]; };

// The dispatch visits the vectors of `spans` ranges of `span_units`, one row apart. No two of
// them share a vector.
layout(push_constant) uniform Push {
    uvec4 edges;  // the columns at which each operand starts and the last one ends
    Divisor columns;
    Divisor span_vectors;
    uint spans;
    uint span_units;
    uint units;
};

uint load_word(uint source, uint index) {
    if (source == 0u) return first_words[index];
    if (source == 1u) return second_words[index];
    return third_words[index];
}

uvec4 load_vector(uint source, uint index) {
    if (source == 0u) return to_words(first_vectors[index]);
    if (source == 1u) return to_words(second_vectors[index]);
    return to_words(third_vectors[index]);
}

Run locate(uint position) {
    uint column = peel(position, columns);
    if (!ONLY_BAND && column < edges.x) return Run(NO_SOURCE, 0u, edges.x - column, 1u);
    if (!ONLY_BAND && column >= edges.w) return Run(NO_SOURCE, 0u, columns.value - column, 1u);
    uint source = column < edges.y ? 0u : column < edges.z ? 1u : 2u;
    uvec2 range = column < edges.y ? edges.xy : column < edges.z ? edges.yz : edges.zw;
    return Run(source, position * (range.y - range.x) + column - range.x, range.y - column, 1u);
}

uvec4 background(uint vector) {
    if (ONLY_BAND || UNIT == 16u) return uvec4(0u);
    return to_words(result[vector]);
}

void main() {
    uint span = flat_invocation();
    uint step = peel(span, span_vectors);
    uint start = span * columns.value + edges.x;
    uint vector = start / UNITS_PER_VECTOR + step;
    if (span < spans && vector * UNITS_PER_VECTOR < start + span_units) {
        result[vector] = to_vector(gather(vector, units));
    }
}
