#version 450
// Adds up the parts of sums that were split along the depth, in a fixed order, and emits them.
#include "parameters.glsl"
#include "epilogue.glsl"

layout(constant_id = 22) const uint BURST = 1;  // parts that are loaded together

layout(binding = 0) readonly buffer Parts { uvec4 parts[]; };

#if PLAIN_INTEGERS
// Whether x was multiplied a byte at a time: `parts` are then those of its low bytes.
layout(constant_id = 107) const bool BY_BYTES = false;
layout(binding = 1) readonly buffer HighParts { ivec4 high_parts[]; };

LongSums long_total(uint batch, uint row, uint column) {
    LongSums sums = lengthened(ivec4(0));
    for (uint split = 0; split < ceil_div(depth, split_depth); split++) {
        uint index = partial_index(split, batch, row, column);
        sums = plus(sums, lengthened(ivec4(parts[index])));
        if (BY_BYTES) sums = plus(sums, LongSums(uvec4(high_parts[index] >> 24), uvec4(high_parts[index] << 8)));
    }
    return sums;
}
#endif

void main() {
    uint batch = flat_invocation();
    uint column = 4u * peel(batch, ceil_div(columns, 4u)), row = peel(batch, rows);
    if (batch >= batches) return;
    Batch found = batch_at(batch);
    Columns at = columns_at(found, column);
    Place place = place_of(found, row);
    if (!place.exists) return;
#if PLAIN_INTEGERS
    if (LONG_SUMS) {
        emit_lanes(output_lanes(long_total(batch, row, column), at, place), at, place);
        return;
    }
#endif
    Quad sums = Quad(0);
    for (uint first = 0u, splits = ceil_div(depth, split_depth); first < splits; first += BURST) {
        [[unroll]] for (uint i = 0u; i < BURST; i++) {
            uvec4 part = parts[partial_index(min(first + i, splits - 1u), batch, row, column)];
            sums += quad_from_bits(mix(uvec4(0), part, bvec4(first + i < splits)));
        }
    }
    emit(sums, at, place);
}
