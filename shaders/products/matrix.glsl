// The geometry of batched matrices. Its twin is window.glsl.

const bool CHANNELS_FIRST = false;

// Which matrix of each operand a batch uses.
struct Batch {
    uint index, x, w, bias;
    uint group;  // convolutions only
};

struct Row {
    uint start;
};

Batch batch_at(uint index) {
    uvec3 found = uvec3(0), stride = uvec3(1);
    uint rest = index;
    for (uint axis = 0; axis < batch_rank; axis++) {
        uvec3 has = (uvec3(x_axes, w_axes, bias_axes) >> axis) & 1u;
        found += has * stride * peel(rest, batch_sizes[axis]);
        stride *= 1u + has * (batch_sizes[axis] - 1u);
    }
    return Batch(index, found.x, found.y, found.z, 0u);
}

Row x_row(Batch batch, uint row) { return Row((batch.x * rows + row) * depth); }

Run x_run(Batch batch, Row row, uint k) { return run_to_depth(row.start + k, k, X_ACCESS); }

Run w_run(Batch batch, uint column, uint k) {
    uint start = batch.w * columns * depth;
    if (!W_ACROSS) return run_to_depth(start + column * depth + k, k, W_ACCESS);
    if (!OVERRUNS && X_ACCESS == ACCESS_VECTORS && W_ACCESS == ACCESS_VECTORS) {
        // The depth is whole vectors, so k is within it; sums past the last column are dropped.
        return Run(start + k * columns + min(column, columns - LANES), LANES);
    }
    return run_of(start + k * columns + column, column, mix(0u, columns, k < depth));
}

Place place_of(Batch batch, uint row) {
    uint bias = batch.bias * bias_batch_stride + row * bias_row_stride;
    return Place(row < rows, (batch.index * rows + row) * columns, bias);
}

uint output_step() { return 1u; }
uint bias_step() { return bias_column_stride; }
