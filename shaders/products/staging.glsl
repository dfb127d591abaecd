// Moves slices of x and w, VECTORS deep, through registers to shared memory. A kernel fetches the
// next slice before it multiplies the current one, which hides the loads' latency.

layout(constant_id = 22) const uint VECTORS = 1;

const uint SLICE = VECTORS * LANES;
const uint X_COUNT = TILE_ROWS * VECTORS, X_TURNS = (X_COUNT + WORKGROUP - 1u) / WORKGROUP;
const uint W_COUNT = TILE_COLUMNS * VECTORS, W_TURNS = (W_COUNT + WORKGROUP - 1u) / WORKGROUP;
const uint W_WIDTH = W_ACROSS ? TILE_COLUMNS / LANES : VECTORS;

// The kernel lays shared memory out. A line is a row of x or a column of w; with W_ACROSS, a k.
void share_x(uint line, uint vector, uvec4 value);
void share_w(uint line, uint vector, uvec4 value);

shared int row_sums[ROW_SUMS ? TILE_ROWS : 1u];

Row fetched_rows[X_TURNS];
int fetched_sums[X_TURNS];
uvec4 fetched_x[X_TURNS], fetched_w[W_TURNS];

// The (line, vector) that this invocation moves in a turn. Neighbours read neighbouring memory.
uvec2 x_item(uint turn) {
    uint item = turn * WORKGROUP + gl_LocalInvocationID.x;
    if (CHANNELS_FIRST) return uvec2(item % TILE_ROWS, item / TILE_ROWS);
    return uvec2(item / VECTORS, item % VECTORS);
}

uvec2 w_item(uint turn) {
    uint item = turn * WORKGROUP + gl_LocalInvocationID.x;
    return uvec2(item / W_WIDTH, item % W_WIDTH);
}

bool has_item(uint turn, uint count) {
    return count % WORKGROUP == 0u || turn * WORKGROUP + gl_LocalInvocationID.x < count;
}

void begin_fetching(Batch batch, Tile tile) {
    [[unroll]] for (uint turn = 0; turn < X_TURNS; turn++) {
        fetched_rows[turn] = x_row(batch, min(tile.row + x_item(turn).x, rows - 1u));
        fetched_sums[turn] = 0;
    }
}

void fetch(Batch batch, Tile tile, uint k) {
    [[unroll]] for (uint turn = 0; turn < X_TURNS; turn++) {
        fetched_x[turn] = x_vector(batch, fetched_rows[turn], k + x_item(turn).y * LANES);
    }
    [[unroll]] for (uint turn = 0; turn < W_TURNS; turn++) {
        uvec2 offset = w_item(turn) * uvec2(1u, LANES);
        if (W_ACROSS) offset = offset.yx;
        fetched_w[turn] = w_vector(batch, tile.column + offset.x, k + offset.y);
    }
}

void share_fetched() {
    barrier();
    [[unroll]] for (uint turn = 0; turn < X_TURNS; turn++) {
        if (has_item(turn, X_COUNT)) share_x(x_item(turn).x, x_item(turn).y, fetched_x[turn]);
        fetched_sums[turn] += row_sum(fetched_x[turn]);
    }
    [[unroll]] for (uint turn = 0; turn < W_TURNS; turn++) {
        if (has_item(turn, W_COUNT)) share_w(w_item(turn).x, w_item(turn).y, fetched_w[turn]);
    }
    barrier();
}

void share_row_sums() {
    if (!ROW_SUMS) return;
    for (uint row = gl_LocalInvocationID.x; row < TILE_ROWS; row += WORKGROUP) row_sums[row] = 0;
    barrier();
    [[unroll]] for (uint turn = 0; turn < X_TURNS; turn++) {
        if (has_item(turn, X_COUNT)) atomicAdd(row_sums[x_item(turn).x], fetched_sums[turn]);
    }
    barrier();
}

// `row` and `column` count from the tile's corner.
void emit_in_tile(Quad sums, Batch batch, Tile tile, uint row, uint column) {
    column += tile.column;
    if (column >= columns) return;
    sums -= row_term(ROW_SUMS ? row_sums[row] : 0) + column_term(batch, column, tile.split);
    emit(sums, batch, tile.split, tile.row + row, column);
}
