#version 450
// Gathers lines of 4-bit or 8-bit elements, and stores them in either width. See gather.py.
#extension GL_EXT_control_flow_attributes : require
#include "divide.glsl"
#include "grid.glsl"
#define FAULTS_BINDING 3
#include "faults.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint SOURCE_BITS = 4;
layout(constant_id = 2) const uint RESULT_BITS = 8;
layout(constant_id = 3) const bool SIGNED = true;
layout(constant_id = 4) const bool IN_ORDER = true;  // the result has the source's elements, and no others
layout(constant_id = 5) const bool PICKED = false;   // the lines are those that `indices` names

layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Result { uvec4 result[]; };
layout(binding = 2) readonly buffer Indices { int indices[]; };

layout(push_constant) uniform Parameters {
    uint count;  // of the result's elements
    Divisor pitch, lines;
    uint size;  // of a line, before its padding
    uint source_lines, line_stride, element_stride;
    uint site;
};

const uint SOURCES = 32u / SOURCE_BITS, RESULTS = 32u / RESULT_BITS;  // in a word

uint place_of(uint element) {
    uint matrix = min(element, count - 1u), along = peel(matrix, pitch), line = peel(matrix, lines);
    if (PICKED) {
        int index = indices[line];
        int from_front = index + (index >> 31 & int(source_lines));
        note_index(uint(index), true, source_lines, uint(from_front) < source_lines);
        line = uint(clamp(from_front, 0, int(source_lines) - 1));
    }
    return matrix * source_lines * size + line * line_stride + min(along, size - 1u) * element_stride;
}

uint word_from(uint first) {
    uint word = 0u, in_order = IN_ORDER ? min(first, count - 1u) / SOURCES : 0u;
    [[unroll]] for (uint i = 0u; i < RESULTS; i++) {
        uint place = IN_ORDER ? first + i : place_of(first + i);
        uint bits = source[IN_ORDER ? min(in_order + i / SOURCES, (count - 1u) / SOURCES) : place / SOURCES];
        bits <<= 32u - SOURCE_BITS - place % SOURCES * SOURCE_BITS;
        bits = SIGNED ? uint(int(bits) >> 32u - SOURCE_BITS) : bits >> 32u - SOURCE_BITS;
        word = bitfieldInsert(word, bits, int(i * RESULT_BITS), int(RESULT_BITS));
    }
    return word;
}

void main() {
    uint vector = flat_invocation(), first = 4u * RESULTS * vector;
    if (first >= count) return;
    uvec4 words;
    [[unroll]] for (uint i = 0u; i < 4u; i++) words[i] = word_from(first + i * RESULTS);
    result[vector] = words;
    REPORT_FAULT();
}
