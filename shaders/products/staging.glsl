// Moves slices of x and w, VECTORS deep, through registers to shared memory. The next slice is
// fetched before the current one is multiplied, which hides the loads' latency.

layout(constant_id = 22) const uint VECTORS = 1;
layout(constant_id = 30) const uint STAGES = 1;  // slices in shared memory; 2 saves a barrier
// Where things are in shared memory, in vectors; see `Staging` in problem.py.
layout(constant_id = 96) const uint X_PITCH = 1;
layout(constant_id = 97) const uint W_PITCH = 1;
layout(constant_id = 98) const uint W_START = 1;
layout(constant_id = 99) const uint STAGE = 1;

const uint SLICE = VECTORS * LANES;
const uint X_COUNT = TILE_ROWS * VECTORS, X_TURNS = (X_COUNT + WORKGROUP - 1u) / WORKGROUP;
const uint W_COUNT = TILE_COLUMNS * VECTORS, W_TURNS = (W_COUNT + WORKGROUP - 1u) / WORKGROUP;
const uint W_WIDTH = W_ACROSS ? TILE_COLUMNS / LANES : VECTORS;

// The kernel lays shared memory out. A line is a row of x or a column of w; with W_ACROSS, a k.
void share_x(uint stage, uint line, uint vector, uvec4 value);
void share_w(uint stage, uint line, uint vector, uvec4 value);
void multiply_slice(uint stage);

shared int row_sums[ROW_SUMS ? TILE_ROWS : 1u];

Row fetched_rows[X_TURNS];
int fetched_sums[X_TURNS];
Loading fetched_x[X_TURNS], fetched_w[W_TURNS];

// The (line, vector) that this invocation moves in a turn. Neighbours read neighbouring memory.
uvec2 item_in(uint turn, uint width) {
    uint local = gl_LocalInvocationID.x;
    // Spelled out so that the compiler sees what turns have in common.
    if (WORKGROUP % width == 0u) return uvec2(local / width + turn * (WORKGROUP / width), local % width);
    return uvec2((turn * WORKGROUP + local) / width, (turn * WORKGROUP + local) % width);
}

uvec2 x_item(uint turn) { return X_ACROSS ? item_in(turn, TILE_ROWS).yx : item_in(turn, VECTORS); }
uvec2 w_item(uint turn) { return item_in(turn, W_WIDTH); }

bool has_item(uint turn, uint count) {
    return (turn + 1u) * WORKGROUP <= count || turn * WORKGROUP + gl_LocalInvocationID.x < count;
}

void fetch(uint k) {
    [[unroll]] for (uint turn = 0; turn < X_TURNS; turn++) {
        fetched_x[turn] = load_x(batch, fetched_rows[turn], k + min(x_item(turn).y, VECTORS - 1u) * LANES);
    }
    [[unroll]] for (uint turn = 0; turn < W_TURNS; turn++) {
        uvec2 offset = w_item(turn) * uvec2(1u, LANES);
        if (W_ACROSS) offset = uvec2(offset.y, min(offset.x, SLICE - 1u));
        fetched_w[turn] = load_w(batch, tile.column + offset.x, k + offset.y);
    }
}

void share_fetched(uint stage) {
    [[unroll]] for (uint turn = 0; turn < X_TURNS; turn++) {
        uvec4 value = x_vector(fetched_x[turn]);
        if (has_item(turn, X_COUNT)) share_x(stage, x_item(turn).x, x_item(turn).y, value);
        fetched_sums[turn] += row_sum(value);
    }
    [[unroll]] for (uint turn = 0; turn < W_TURNS; turn++) {
        uvec4 value = w_vector(fetched_w[turn]);
        if (has_item(turn, W_COUNT)) share_w(stage, w_item(turn).x, w_item(turn).y, value);
    }
}

void share_row_sums() {
    for (uint row = gl_LocalInvocationID.x; row < TILE_ROWS; row += WORKGROUP) row_sums[row] = 0;
    barrier();
    [[unroll]] for (uint turn = 0; turn < X_TURNS; turn++) {
        if (has_item(turn, X_COUNT)) atomicAdd(row_sums[x_item(turn).x], fetched_sums[turn]);
    }
    barrier();
}

void multiply_slices() {
    [[unroll]] for (uint turn = 0; turn < X_TURNS; turn++) {
        fetched_rows[turn] = x_row(batch, min(tile.row + x_item(turn).x, rows - 1u));
        fetched_sums[turn] = 0;
    }
    if (tile.begin < tile.end) fetch(tile.begin);
    for (uint k = tile.begin, stage = 0u; k < tile.end; k += SLICE, stage ^= STAGES - 1u) {
        if (STAGES == 1u) barrier();
        share_fetched(stage);
        barrier();
        if (k + SLICE < tile.end) fetch(k + SLICE);
        multiply_slice(stage);
    }
    if (ROW_SUMS) share_row_sums();
}

// `column` and `row` count from the tile's corner.
Columns columns_in_tile(uint column) {
    Columns at = columns_at(batch, tile.column + column);
    at.offset -= column_term(batch, at.inside, tile.split);
    return at;
}

void emit_in_tile(Quad value, Columns at, uint row) {
    emit(value - row_term(ROW_SUMS ? row_sums[row] : 0), at, batch, tile.split, tile.row + row);
}
