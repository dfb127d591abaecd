#version 450
// The product straight from the buffers, for operands that shared memory would not help:
//   - a few rows, or a small layer, where SHARERS invocations share each sum;
//   - many small matrices, STACK of them to a workgroup;
//   - anything on a CPU, where with ACROSS = 1 a whole subgroup reads the same weights.
//
// FUSED is for one row. It can take in the norm before it, and a sibling: a second product of the same
// x, whose results the elementwise steps take too.
#include "parameters.glsl"
#include "subgroups.glsl"
#include "multiply.glsl"
#include "epilogue.glsl"
#include "tile.glsl"
#include "block.glsl"

layout(constant_id = 22) const uint SHARERS = 1;  // a power of two
layout(constant_id = 23) const uint STACK = 1;
layout(constant_id = 24) const uint TEAM_SPAN = 1;
layout(constant_id = 30) const bool ONE_COLUMN = false;

// Neighbouring invocations go the way that w is contiguous.
const uint SHARER_STEP = W_ACROSS ? ACROSS : 1u, ACROSS_STEP = W_ACROSS ? 1u : SHARERS;

#include "team.glsl"

uvec4 combine(uvec4 a, uvec4 b, uint how) {
    precise Quad sum = quad_from_bits(a) + quad_from_bits(b);
    return bits_of_quad(sum);
}

// A float's bits do not depend on how w is laid out.
Quad total(Quad part) { return quad_from_bits(over_team(bits_of_quad(part), SHARERS, SHARER_STEP, 0u)); }

#ifdef FUSED
#include "normed.glsl"
layout(constant_id = 25) const bool HAS_SIBLING = false;
Quad sibling_totals[QUADS * ROWS];
#define ALSO_FOR_SIBLING(statement) if (HAS_SIBLING) { of_sibling = true; statement; of_sibling = false; }
#else
#define ALSO_FOR_SIBLING(statement)
#endif

uint first_row, first_column;
bool emits;
Row x_rows[ROWS];

uvec4 x_at(uint row, uint k) {
#ifdef FUSED
    if (NORMED_QUADS > 0u) return normed_at(k);
#endif
    return x_vector(load_x(batch, x_rows[row], k));
}

Columns columns_of_quad(uint quad) {
    Columns at = columns_at(batch, first_column + 4u * quad);
    at.offset -= column_term(batch, at.inside, tile.split);
    return at;
}

void emit_from_block(Quad value, Columns at, uint quad, uint row) {
    ALSO_FOR_SIBLING(slots[SLOT_SIBLING] = output_lanes(sibling_totals[quad * ROWS + row], at, Place(true, 0u, 0u)))
    if (emits) emit(value, at, batch, tile.split, first_row + row * DOWN);
}

uvec4 x[ROWS];
int row_sums[ROWS];

// x is loaded as it is first needed, which leaves the compiler to say how much is in flight.
void add_vectors(uint k, bool loads_x) {
    [[unroll]] for (uint q = 0; q < QUADS; q++) {
        uvec4 w[4];
        [[unroll]] for (uint i = 0; i < 4u; i++) {
            uvec2 offset = W_ACROSS ? uvec2(0, i) : uvec2(i, 0);
            w[i] = w_vector(load_w(batch, first_column + 4u * q + offset.x, k + offset.y));
        }
        [[unroll]] for (uint r = 0; r < ROWS; r++) {
            if (loads_x && q == 0u) x[r] = x_at(r, k), row_sums[r] += row_sum(x[r]);
            accumulate(sum_of(q, r), x[r], w);
        }
    }
}

#if TAKES_WEIGHTS
// Whether quantized weights are loaded 16 bytes at a time. So many of them then share a scale.
layout(constant_id = 109) const uint SHARING = 0;
#include "whole_vectors.glsl"
#else
const uint SHARING = 0u;
#endif

// Four rows travel as one quad, and the compiler drops the other columns' work.
void total_first_column() {
    [[unroll]] for (uint first = 0; first < ROWS; first += 4u) {
        Quad four;
        [[unroll]] for (uint i = 0; i < 4u; i++) four[i] = sums[min(first + i, ROWS - 1u)].x;
        four = total(four);
        [[unroll]] for (uint i = 0; i < 4u; i++) sums[min(first + i, ROWS - 1u)] = Quad(four[i]);
    }
}

void main() {
    find_tile(STACK);
    uint local = local_index(), sharer = local / SHARER_STEP % SHARERS;
    uint index = tile.batch + local / (SHARERS * ACROSS * DOWN) % STACK;
    first_column = tile.column + local / ACROSS_STEP % ACROSS * 4u * QUADS;
    first_row = tile.row + local / (SHARERS * ACROSS) % DOWN;
    emits = sharer == 0u && index < batches;
    if (STACK > 1u) batch = batch_at(min(index, batches - 1u));
    Columns first = columns_of_quad(0u);

    clear_block();
    [[unroll]] for (uint r = 0; r < ROWS; r++) {
        x_rows[r] = x_row(batch, min(first_row + r * DOWN, rows - 1u));
        row_sums[r] = 0;
    }
#ifdef FUSED
    if (NORMED_QUADS > 0u) share_normed_row();
#endif

#if TAKES_WEIGHTS
    for (uint k = tile.begin + sharer * PER_VECTOR; SHARING > 0u && k < tile.end; k += SHARERS * PER_VECTOR) {
        add_whole_vectors(k);
        ALSO_FOR_SIBLING(add_whole_vectors(k))
    }
#endif
    for (uint k = tile.begin + sharer * LANES; SHARING == 0u && k < tile.end; k += SHARERS * LANES) {
        add_vectors(k, true);
        ALSO_FOR_SIBLING(add_vectors(k, false))
    }

    [[unroll]] for (uint i = 0; i < QUADS * ROWS; i++) {
        sums[i] -= row_term(row_sums[i % ROWS]);
        if (!ONE_COLUMN) sums[i] = total(sums[i]);
        ALSO_FOR_SIBLING(sibling_totals[i] = total(sum_of(0u, i)))
    }
    if (ONE_COLUMN) total_first_column();
    emit_block(first);
}
