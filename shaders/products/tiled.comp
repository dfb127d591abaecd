#version 450
// The product through shared memory. Each invocation keeps ROWS by QUADS quads of sums in
// registers, interleaved with its neighbours', so that they read shared memory without conflict.
#include "parameters.glsl"
#include "multiply.glsl"
#include "epilogue.glsl"
#include "tile.glsl"
#include "staging.glsl"

// The spare vectors spread the writes over the banks.
shared uvec4 x_slice[VECTORS][TILE_ROWS + 2u];
shared uvec4 w_slice[4][VECTORS][TILE_COLUMNS / 4u + 1u];

void share_x(uint line, uint vector, uvec4 value) { x_slice[vector][line] = value; }

void share_w(uint line, uint vector, uvec4 value) {
    if (W_ACROSS) w_slice[line % 4u][line / 4u][vector] = value;
    else w_slice[line % 4u][vector][line / 4u] = value;
}

void main() {
    Tile tile = tile_of_workgroup(1u);
    if (!tile.exists) return;
    Batch batch = batch_at(tile.batch);
    uint down = gl_LocalInvocationID.x / ACROSS, across = gl_LocalInvocationID.x % ACROSS;

    Quad sums[ROWS * QUADS];
    [[unroll]] for (uint i = 0; i < ROWS * QUADS; i++) sums[i] = Quad(0);

    begin_fetching(batch, tile);
    if (tile.begin < tile.end) fetch(batch, tile, tile.begin);
    for (uint k = tile.begin; k < tile.end; k += SLICE) {
        share_fetched();
        if (k + SLICE < tile.end) fetch(batch, tile, k + SLICE);
        [[unroll]] for (uint vector = 0; vector < VECTORS; vector++) {
            uvec4 x[ROWS], w[4];
            [[unroll]] for (uint r = 0; r < ROWS; r++) x[r] = x_slice[vector][r * DOWN + down];
            [[unroll]] for (uint q = 0; q < QUADS; q++) {
                [[unroll]] for (uint i = 0; i < 4u; i++) {
                    w[i] = w_slice[i][vector][q * ACROSS + across];
                }
                [[unroll]] for (uint r = 0; r < ROWS; r++) accumulate(sums[r * QUADS + q], x[r], w);
            }
        }
    }
    share_row_sums();

    // A copy that a variable can index: the sums stay in registers, with one copy of the epilogue.
    Quad finished[ROWS * QUADS];
    [[unroll]] for (uint i = 0; i < ROWS * QUADS; i++) finished[i] = sums[i];
    [[dont_unroll]] for (uint i = 0; i < ROWS * QUADS; i++) {
        uint row = i / QUADS * DOWN + down, quad = i % QUADS * ACROSS + across;
        emit_in_tile(finished[i], batch, tile, row, 4u * quad);
    }
}
