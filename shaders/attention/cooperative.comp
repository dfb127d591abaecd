#version 450
// Attention on cooperative matrices of float16. A subgroup keeps the queries and the sums of one
// fragment's rows. Which invocation holds which element of a fragment is unspecified, so scores
// pass through shared memory, and come back as weights and as a factor for the sums.
#define FLOATS 1
#include "../products/fragments.glsl"
#include "subgroups.glsl"
#include "operands.glsl"

layout(constant_id = 13) const uint M = 16;
layout(constant_id = 14) const uint N = 16;
layout(constant_id = 15) const uint DEPTH = 16;

#define Left coopmat<float16_t, gl_ScopeSubgroup, M, DEPTH, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, DEPTH, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
const int BY_ROW = gl_CooperativeMatrixLayoutRowMajor, BY_COLUMN = gl_CooperativeMatrixLayoutColumnMajor;

// Lines are filled up with zeros to whole fragments.
const uint KEY_FRAGMENTS = (4u * KEY_QUADS + DEPTH - 1u) / DEPTH, KEY_WIDTH = KEY_FRAGMENTS * DEPTH / 4u;
const uint VALUE_FRAGMENTS = (4u * VALUE_QUADS + N - 1u) / N, VALUE_WIDTH = VALUE_FRAGMENTS * N / 4u;
const uint WIDTH = KEY_WIDTH > VALUE_WIDTH ? KEY_WIDTH : VALUE_WIDTH, TURNS = (KEY_TILE * WIDTH + WORKGROUP - 1u) / WORKGROUP;
// The invocations that share a row's scores, and the quads of them that each has.
const uint TEAM_SPAN = SUBGROUP / M, SHARE = KEY_TILE / 4u / TEAM_SPAN;

#include "teamwork.glsl"

// 16 spare bytes spread the lines over the banks.
const uint PITCH = WIDTH + 2u, ROW_PITCH = KEY_TILE / 4u + 1u, FACTORS = KEY_TILE / 8u;
shared uvec2 lines[(TURNS * WORKGROUP + WIDTH - 1u) / WIDTH * PITCH];
shared uvec4 by_row[ROWS * ROW_PITCH];

#define row (local_index() / TEAM_SPAN)
#define own_quad (local_index() % TEAM_SPAN * SHARE)
#define own_rows (gl_SubgroupID * M * ROW_PITCH)

Left queries[KEY_FRAGMENTS];
Sums sums[VALUE_FRAGMENTS];
uvec2 fetched[2u * TURNS];  // keys, and then values
float peak = LOWEST, total = 0.0;

// Nothing waits for these loads until they are shared.
void fetch(uint operand, uint first_line) {
    [[unroll]] for (uint turn = 0u; turn < TURNS; turn++) {
        uint item = turn * WORKGROUP + local_index(), last = (operand == V ? VALUE_QUADS : KEY_QUADS) - 1u;
        fetched[uint(operand == V) * TURNS + turn] = halves_at(operand, line_start(operand, first_line + item / WIDTH) + min(item % WIDTH, last));
    }
}

void share(uint operand) {
    barrier();
    [[unroll]] for (uint turn = 0u; turn < TURNS; turn++) {
        uint item = turn * WORKGROUP + local_index();
        bool exists = item % WIDTH < (operand == V ? VALUE_QUADS : KEY_QUADS);
        lines[item / WIDTH * PITCH + item % WIDTH] = mix(uvec2(0), fetched[uint(operand == V) * TURNS + turn], bvec2(exists));
    }
    barrier();
}

uvec2 query_quad(uint quad) {
    return mix(uvec2(0), halves_at(Q, line_start(Q, row) + min(quad, KEY_QUADS - 1u)), bvec2(quad < KEY_QUADS));
}

// With no branch: after one, AMD's compiler keeps each half of a fragment in a register of its own.
void load_queries() {
    [[unroll]] for (uint fragment = 0u; fragment < KEY_FRAGMENTS; fragment++) {
        uint vector = fragment * DEPTH / 8u % (KEY_TILE / 4u);
        if (vector == 0u) {
            subgroupBarrier();
            [[unroll]] for (uint i = 0u; i < SHARE; i++) {
                uint quad = fragment * DEPTH / 4u + 2u * (own_quad + i);
                by_row[row * ROW_PITCH + own_quad + i] = uvec4(query_quad(quad), query_quad(quad + 1u));
            }
            subgroupBarrier();
        }
        coopMatLoad(queries[fragment], by_row, own_rows + vector, ROW_PITCH, BY_ROW);
    }
}

void share_products() {
    [[unroll]] for (uint key = 0u; key < KEY_TILE; key += N) {
        Sums products = Sums(0);
        [[unroll]] for (uint i = 0u; i < KEY_FRAGMENTS; i++) {
            Right keys;
            coopMatLoad(keys, lines, key * PITCH + i * DEPTH / 4u, PITCH, BY_COLUMN);
            products = coopMatMulAdd(queries[i], keys, products);
        }
        coopMatStore(products, by_row, own_rows + key / 4u, ROW_PITCH, BY_ROW);
    }
    subgroupBarrier();
}

// Returns the weights' total as they will be multiplied.
float rounded(vec4 weights, out uvec2 halves) {
    uvec4 lanes = to_half(weights);
    halves = pack_shorts(lanes);
    return sum_of_lanes(from_half(lanes));
}

void share_weights(uint first_key) {
    vec4 scores[SHARE];
    float risen = peak;
    [[unroll]] for (uint i = 0u; i < SHARE; i++) {
        vec4 products = uintBitsToFloat(by_row[row * ROW_PITCH + own_quad + i]);
        scores[i] = scores_of(products, row_at(row), first_key + 4u * (own_quad + i));
        risen = max(risen, largest(scores[i]));
    }
    risen = peak_of(risen, TEAM_SPAN, 1u);
    float kept = weight_of(peak, risen);
    peak = risen, total *= kept;
    subgroupBarrier();
    [[unroll]] for (uint i = 0u; i < SHARE; i += 2u) {
        uvec2 low, high;
        total += rounded(weights_of(scores[i], peak), low) + rounded(weights_of(scores[i + 1u], peak), high);
        by_row[row * ROW_PITCH + (own_quad + i) / 2u] = uvec4(low, high);
        by_row[row * ROW_PITCH + FACTORS + (own_quad + i) / 2u] = uvec4(floatBitsToUint(kept));
    }
}

void add_values() {
    Sums factors;
    coopMatLoad(factors, by_row, own_rows + FACTORS, ROW_PITCH, BY_ROW);
    [[unroll]] for (uint i = 0u; i < VALUE_FRAGMENTS; i++) sums[i] = sums[i] * factors;
    [[dont_unroll]] for (uint key = 0u; key < KEY_TILE; key += DEPTH) {
        Left weights;
        coopMatLoad(weights, by_row, own_rows + key / 8u, ROW_PITCH, BY_ROW);
        [[unroll]] for (uint i = 0u; i < VALUE_FRAGMENTS; i++) {
            Right values;
            coopMatLoad(values, lines, key * PITCH + i * N / 4u, PITCH, BY_ROW);
            sums[i] = coopMatMulAdd(weights, values, sums[i]);
        }
    }
}

void store_sums() {
    total = total_of(vec4(total), TEAM_SPAN, 1u).x;
    [[unroll]] for (uint first = 0u; first < VALUE_WIDTH; first += KEY_TILE / 4u) {
        subgroupBarrier();
        [[unroll]] for (uint quad = 0u; quad < KEY_TILE / 4u; quad += N / 4u) {
            uint fragment = min((first + quad) / (N / 4u), VALUE_FRAGMENTS - 1u);
            coopMatStore(sums[fragment], by_row, own_rows + quad, ROW_PITCH, BY_ROW);
        }
        subgroupBarrier();
        [[unroll]] for (uint i = 0u; i < SHARE; i++) {
            store(row, first + own_quad + i, uintBitsToFloat(by_row[row * ROW_PITCH + own_quad + i]), peak, total);
        }
    }
}

void main() {
    find_work();
    load_queries();
    [[unroll]] for (uint i = 0u; i < VALUE_FRAGMENTS; i++) sums[i] = Sums(0);
    if (begin < end) fetch(K, begin);
    for (uint first_key = begin; first_key < end; first_key += KEY_TILE) {
        fetch(V, first_key);
        share(K);
        share_products();
        share_weights(first_key);
        fetch(K, first_key + KEY_TILE);
        share(V);
        add_values();
    }
    store_sums();
    for (uint first = 0u; first < VALUE_WIDTH; first += KEY_TILE / 4u) {
        store_without_hidden(uvec3(row, 0, 1), uvec3(first + own_quad, 1, SHARE));
    }
}
