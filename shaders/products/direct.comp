#version 450
// The product straight from the buffers, for operands that shared memory would not help:
//   - a matrix and a vector, or a small layer, where ALONG invocations share each sum;
//   - many small matrices, STACK of them to a workgroup;
//   - anything on a CPU, where with ACROSS = 1 a whole subgroup reads the same weights.
#include "parameters.glsl"
#include "subgroups.glsl"
#include "multiply.glsl"
#include "epilogue.glsl"
#include "tile.glsl"
#include "block.glsl"

layout(constant_id = 22) const uint ALONG = 1;  // a power of two
layout(constant_id = 23) const uint STACK = 1;

// Neighbouring invocations go the way that w is contiguous.
const uint ALONG_STEP = W_ACROSS ? ACROSS : 1u, ACROSS_STEP = W_ACROSS ? 1u : ALONG;
// How far apart the nearest are that share a sum but not a subgroup, and the end of them all.
const uint FAR = SUBGROUP > ALONG_STEP ? SUBGROUP : ALONG_STEP, SPAN = ALONG * ALONG_STEP;

shared Quad parts[SPAN > FAR ? WORKGROUP : 1u];

uint first_row, first_column;
bool emits;

// The total of the invocations that share a sum, in the first of them. It is a balanced tree
// wherever those are, so that a float's bits do not depend on how w is laid out.
Quad total(Quad part) {
    [[unroll]] for (uint apart = ALONG_STEP; apart < min(FAR, SPAN); apart *= 2u) {
        part += quad_from_bits(from_neighbour(bits_of_quad(part), apart));
    }
    uint local = local_index();
    [[unroll]] for (uint apart = FAR; apart < SPAN; apart *= 2u) {
        barrier();
        parts[local] = part;
        barrier();
        part += parts[local ^ apart];
    }
    return part;
}

Columns columns_of_quad(uint quad) {
    Columns at = columns_at(batch, first_column + 4u * quad);
    at.offset -= column_term(batch, at.inside, tile.split);
    return at;
}

void emit_from_block(Quad value, Columns at, uint row) {
    if (emits) emit(value, at, batch, tile.split, first_row + row * DOWN);
}

#if TAKES_WEIGHTS
// Whether quantized weights are loaded 16 bytes at a time. So many of them then share a scale.
layout(constant_id = 109) const uint SHARING = 0;

void add_whole_vectors(Row x_rows[ROWS], uint k, uint quad) {
    uvec4 w[4];
    [[unroll]] for (uint i = 0; i < 4u; i++) {
        w[i] = vector_at(W, first_vector(batch, first_column + 4u * quad + i) + k / PER_VECTOR, 16u);
    }
    const uint STRETCH = SHARING > 0u ? SHARING : PER_VECTOR;
    [[unroll]] for (uint first = 0; first < PER_VECTOR; first += STRETCH) {
        vec4 scale, zero, unscaled[ROWS];
        [[unroll]] for (uint i = 0; i < 4u; i++) {
            vec2 block = block_at(batch, first_column + 4u * quad + i, k + first);
            scale[i] = block.x, zero[i] = block.y;
        }
        [[unroll]] for (uint r = 0; r < ROWS; r++) unscaled[r] = vec4(0);
        [[unroll]] for (uint step = 0; step < STRETCH; step += 4u) {
            uint at = first + step;
            uvec4 steps[4];
            [[unroll]] for (uint i = 0; i < 4u; i++) steps[i] = floatBitsToUint(centred(w[i][at / PER_WORD], at % PER_WORD, zero[i]));
            [[unroll]] for (uint r = 0; r < ROWS; r++) accumulate(unscaled[r], x_vector(load_x(batch, x_rows[r], k + at)), steps);
        }
        [[unroll]] for (uint r = 0; r < ROWS; r++) sums[quad * ROWS + r] += unscaled[r] * scale;
    }
}
#else
const uint SHARING = 0u;
#endif

void main() {
    find_tile(STACK);
    uint local = local_index(), along = local / ALONG_STEP % ALONG;
    uint index = tile.batch + local / (ALONG * ACROSS * DOWN) % STACK;
    first_column = tile.column + local / ACROSS_STEP % ACROSS * 4u * QUADS;
    first_row = tile.row + local / (ALONG * ACROSS) % DOWN;
    emits = along == 0u && index < batches;
    if (STACK > 1u) batch = batch_at(min(index, batches - 1u));
    Columns first = columns_of_quad(0u);

    Row x_rows[ROWS];
    int row_sums[ROWS];
    clear_block();
    [[unroll]] for (uint r = 0; r < ROWS; r++) {
        x_rows[r] = x_row(batch, min(first_row + r * DOWN, rows - 1u));
        row_sums[r] = 0;
    }

#if TAKES_WEIGHTS
    for (uint k = tile.begin + along * PER_VECTOR; SHARING > 0u && k < tile.end; k += ALONG * PER_VECTOR) {
        [[unroll]] for (uint q = 0; q < QUADS; q++) add_whole_vectors(x_rows, k, q);
    }
#endif
    for (uint k = tile.begin + along * LANES; SHARING == 0u && k < tile.end; k += ALONG * LANES) {
        uvec4 x[ROWS], w[4];
        [[unroll]] for (uint r = 0; r < ROWS; r++) {
            x[r] = x_vector(load_x(batch, x_rows[r], k));
            row_sums[r] += row_sum(x[r]);
        }
        [[unroll]] for (uint q = 0; q < QUADS; q++) {
            [[unroll]] for (uint i = 0; i < 4u; i++) {
                uvec2 offset = W_ACROSS ? uvec2(0, i) : uvec2(i, 0);
                w[i] = w_vector(load_w(batch, first_column + 4u * q + offset.x, k + offset.y));
            }
            [[unroll]] for (uint r = 0; r < ROWS; r++) accumulate(sums[q * ROWS + r], x[r], w);
        }
    }

    [[unroll]] for (uint i = 0; i < QUADS * ROWS; i++) {
        sums[i] = total(sums[i] - row_term(row_sums[i % ROWS]));
    }
    emit_block(first);
}
