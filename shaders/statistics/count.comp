#version 450
// Adds to each bin the number of elements in it. A workgroup counts its part of the data in shared
// memory, in several copies so that equal neighbours do not wait for each other. Bytes are counted
// by value, and only the 256 totals are put into bins.
#extension GL_EXT_control_flow_attributes : require

#include "grid.glsl"
#include "types.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 16;
layout(constant_id = 1) const uint TYPE = TYPE_FLOAT32;
layout(constant_id = 4) const uint SLOTS = 1;  // 1 if the bins are too many for shared memory

layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) buffer Counts { uint counts[]; };  // int64, whose high words stay 0

layout(push_constant) uniform Push {
    uint count;
    uint bins;
    uint rounds;     // vectors for each invocation
    uint copy_bits;  // log2 of the number of copies
};

#include "bins.glsl"

const bool BY_VALUE = BYTES_OF(TYPE) == 1u;
const uint IN_VECTOR = 16u / BYTES_OF(TYPE);

shared uint slots[SLOTS];

uvec2 element_of(uvec4 vector, uint index) { return load_element(vector, index, TYPE); }

void add_to_bin(uint bin, uint amount) {
    if (bin < bins && amount != 0u) atomicAdd(counts[2u * bin], amount);
}

void count_element(uvec2 element, Span span) {
    uint tally = BY_VALUE ? element.x & 0xffu : bin_of(element, span);
    if (!BY_VALUE && tally >= bins) return;
    if (SLOTS > 1u) atomicAdd(slots[tally << copy_bits | gl_LocalInvocationID.x & (1u << copy_bits) - 1u], 1u);
    else add_to_bin(tally, 1u);
}

void main() {
    uint local = gl_LocalInvocationID.x, copies = 1u << copy_bits, tallies = BY_VALUE ? 256u : bins;
    Span span = span_of_edges();
    if (SLOTS > 1u) {
        for (uint slot = local; slot < tallies * copies; slot += WORKGROUP) slots[slot] = 0u;
        barrier();
    }
    uint first = flat_workgroup() * rounds * WORKGROUP, whole = count / IN_VECTOR;
    for (uint at = first + local; at < min(first + rounds * WORKGROUP, whole); at += WORKGROUP) {
        uvec4 vector = source[at];
        [[unroll]] for (uint i = 0u; i < IN_VECTOR; i++) count_element(element_of(vector, i), span);
    }
    if (first + local == 0u) {
        [[dont_unroll]] for (uint i = 0u; i < count % IN_VECTOR; i++) count_element(element_of(source[whole], i), span);
    }
    if (SLOTS == 1u) return;
    barrier();
    for (uint tally = local; tally < tallies; tally += WORKGROUP) {
        uint total = 0u;  // each invocation starts at another copy, and so in another bank
        for (uint copy = 0u; copy < copies; copy++) total += slots[tally << copy_bits | copy + local & copies - 1u];
        add_to_bin(BY_VALUE ? bin_of(uvec2(lane_of(tally, 0u, TYPE), 0), span) : tally, total);
    }
}
