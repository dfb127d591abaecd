#version 450
// Copies through any index map whose elements are triples, such as RGB pixels. One invocation
// builds 48 bytes, which is whole elements and whole vectors, so each lands in a fixed place.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint BYTES = 3;  // of an element: 3, 6 or 12

#include "unaligned.glsl"
#include "grid.glsl"
#include "layout_codes.glsl"
#include "one_source.glsl"

layout(push_constant) uniform Push {
    uint vectors;
    uint units;
    uint fill;
    uint map[PUSH_MAP_WORDS];
};

#include "index_map.glsl"

const uint ELEMENTS = 48u / BYTES;

uint words[12];

// The low `count` bytes of the result are those at `address`, which is a multiple of BYTES / 3.
uint load_bytes(uint address, uint count) {
    uint low = source_words[address / 4u];
    if (count <= BYTES / 3u) return low >> (address % 4u * 8u);
    return shifted(low, source_words[(address + count - 1u) / 4u], address % 4u);
}

void store_bytes(uint place, uint count, uint bits) {
    bits &= ~0u >> (32u - 8u * count);
    words[place / 4u] |= bits << (place % 4u * 8u);
    if (place % 4u + count > 4u) words[place / 4u + 1u] |= bits >> (32u - place % 4u * 8u);
}

void main() {
    uint first = flat_invocation() * 3u;
    if (first >= vectors) return;
    [[unroll]] for (uint word = 0u; word < 12u; word++) words[word] = 0u;
    [[unroll]] for (uint element = 0u; element < ELEMENTS; element++) {
        Run run = follow_map(min(flat_invocation() * ELEMENTS + element, units - 1u));
        uint address = run.source == NO_SOURCE ? 0u : run.address * BYTES;
        [[unroll]] for (uint byte = 0u; byte < BYTES; byte += 4u) {
            uint count = min(BYTES - byte, 4u);
            uint bits = load_bytes(address + byte, count);
            store_bytes(element * BYTES + byte, count, run.source == NO_SOURCE ? fill : bits);
        }
    }
    [[unroll]] for (uint part = 0u; part < 3u; part++) {
        uint word = 4u * part;
        uvec4 value = uvec4(words[word], words[word + 1u], words[word + 2u], words[word + 3u]);
        if (first + part < vectors) result[first + part] = to_vector(value);
    }
}
