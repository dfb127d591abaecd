// The geometry of batched matrices. That of convolutions is in window.glsl.

layout(constant_id = 7) const bool BIAS_BY_ROW = false;
layout(constant_id = 8) const bool STRIDED = false;  // x and w are views, with up to two batch axes
layout(constant_id = 26) const bool X_ACROSS = false;  // x is contiguous along rows, not along k

// Which matrix of each operand a batch uses.
struct Batch {
    uint index, w, bias;
    uvec2 start;  // of x's and of w's
    uint group;   // convolutions only
};

struct Row {
    uint start;
};

Batch batch_at(uint index) {
    uvec3 found = uvec3(0), stride = uvec3(1);
    uint rest = index;
    for (uint axis = 0; BATCHED && axis < batch_axes >> 24; axis++) {
        uvec3 has = (uvec3(batch_axes) >> uvec3(0, 8, 16) + axis) & 1u;
        found += has * stride * peel(rest, batch_sizes[axis]);
        stride *= 1u + has * (batch_sizes[axis] - 1u);
    }
    uvec2 start = found.xy * uvec2(rows, columns) * depth;
    if (STRIDED) {
        uint outer = BATCHED ? index : 0u, inner = BATCHED ? peel(outer, batch_sizes[0]) : 0u;
        start = starts + inner * inner_strides + outer * outer_strides;
    }
    return Batch(index, found.y, found.z, start, 0u);
}

// From one line of adjacent elements to the next.
uint x_pitch() { return STRIDED ? pitches.x : depth; }
uint w_pitch() { return STRIDED ? pitches.y : W_ACROSS ? columns : depth; }

Row x_row(Batch batch, uint row) { return Row(batch.start.x + (X_ACROSS ? row : row * x_pitch())); }

Run x_run(Batch batch, Row row, uint k) {
    return run_to_depth(row.start + (X_ACROSS ? k * x_pitch() : k), k, X_ACCESS);
}

Run w_run(Batch batch, uint column, uint k) {
    if (!W_ACROSS) return run_to_depth(batch.start.y + column * w_pitch() + k, k, W_ACCESS);
    uint line = batch.start.y + k * w_pitch();
    if (!OVERRUNS && X_ACCESS == ACCESS_VECTORS && W_ACCESS == ACCESS_VECTORS) {
        // The depth is whole vectors, so k is within it; sums past the last column are dropped.
        return Run(line + min(column, columns - LANES), 0u, LANES);
    }
    return run_of(line + column, column, mix(0u, columns, k < depth));
}

uint output_step() { return 1u; }
uint bias_start(Batch batch) { return batch.bias * bias_batch_stride; }
uint bias_step() { return bias_column_stride; }

Place place_of(Batch batch, uint row) {
    uint bias = bias_start(batch) + row * bias_row_stride;
    return Place(row < rows, (batch.index * rows + row) * columns, bias);
}
