#version 450
// Adds up the parts of sums that were split along the depth, in a fixed order, and emits them.
#include "parameters.glsl"
#include "epilogue.glsl"

layout(binding = 0) readonly buffer Parts { uvec4 parts[]; };

void main() {
    uint batch = flat_invocation();
    uint column = 4u * peel(batch, ceil_div(columns, 4u)), row = peel(batch, rows);
    if (batch >= batches) return;
    Quad sums = Quad(0);
    for (uint split = 0; split < ceil_div(depth, split_depth); split++) {
        sums += quad_from_bits(parts[partial_index(split, batch, row, column)]);
    }
    emit(sums, batch_at(batch), 0u, row, column);
}
