#version 450
// The product straight from the buffers, for operands that shared memory would not help:
//   - a matrix and a vector, where ALONG invocations share each sum;
//   - many small matrices, STACK of them to a workgroup;
//   - anything on a CPU, where with ACROSS = 1 a whole subgroup reads the same weights.
#include "parameters.glsl"
#include "multiply.glsl"
#include "epilogue.glsl"
#include "tile.glsl"

layout(constant_id = 22) const uint ALONG = 1;  // a power of two
layout(constant_id = 23) const uint STACK = 1;

// Neighbouring invocations go the way that w is contiguous.
const uint ALONG_STEP = W_ACROSS ? ACROSS : 1u, ACROSS_STEP = W_ACROSS ? 1u : ALONG;

shared Quad parts[ALONG > 1u ? WORKGROUP : 1u];

// The total of the invocations that share a sum, in the first of them.
Quad total(Quad sums, uint along) {
    if (ALONG == 1u) return sums;
    uint local = gl_LocalInvocationID.x;
    barrier();
    parts[local] = sums;
    [[unroll]] for (uint reach = ALONG / 2u; reach > 0u; reach /= 2u) {
        barrier();
        if (along < reach) parts[local] += parts[local + reach * ALONG_STEP];
    }
    return parts[local];
}

void main() {
    Tile tile = tile_of_workgroup(STACK);
    if (!tile.exists) return;
    uint local = gl_LocalInvocationID.x;
    uint along = local / ALONG_STEP % ALONG;
    uint column = tile.column + local / ACROSS_STEP % ACROSS * 4u * QUADS;
    uint row = tile.row + local / (ALONG * ACROSS) % DOWN;
    uint index = tile.batch + local / (ALONG * ACROSS * DOWN) % STACK;
    Batch batch = batch_at(min(index, batches - 1u));

    Row x_rows[ROWS];
    int row_sums[ROWS];
    Quad sums[ROWS * QUADS];
    [[unroll]] for (uint i = 0; i < ROWS * QUADS; i++) sums[i] = Quad(0);
    [[unroll]] for (uint r = 0; r < ROWS; r++) {
        x_rows[r] = x_row(batch, min(row + r * DOWN, rows - 1u));
        row_sums[r] = 0;
    }

    for (uint k = tile.begin + along * LANES; k < tile.end; k += ALONG * LANES) {
        uvec4 x[ROWS], w[4];
        [[unroll]] for (uint r = 0; r < ROWS; r++) {
            x[r] = x_vector(batch, x_rows[r], k);
            row_sums[r] += row_sum(x[r]);
        }
        [[unroll]] for (uint q = 0; q < QUADS; q++) {
            [[unroll]] for (uint i = 0; i < 4u; i++) {
                uvec2 offset = W_ACROSS ? uvec2(0, i) : uvec2(i, 0);
                w[i] = w_vector(batch, column + 4u * q + offset.x, k + offset.y);
            }
            [[unroll]] for (uint r = 0; r < ROWS; r++) accumulate(sums[r * QUADS + q], x[r], w);
        }
    }

    // A copy that a variable can index: the sums stay in registers, with one copy of the epilogue.
    Quad finished[ROWS * QUADS];
    [[unroll]] for (uint i = 0; i < ROWS * QUADS; i++) {
        finished[i] = sums[i] - row_term(row_sums[i / QUADS]);
    }
    [[dont_unroll]] for (uint i = 0; i < ROWS * QUADS; i++) {
        Quad whole = total(finished[i], along);
        uint first = column + i % QUADS * 4u;
        if (along == 0u && first < columns && index < batches) {
            whole -= column_term(batch, first, tile.split);
            emit(whole, batch, tile.split, row + i / QUADS * DOWN, first);
        }
    }
}
