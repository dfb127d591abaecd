#version 450
// The product on cooperative matrices. DOWN by ACROSS subgroups share a tile, and each keeps a
// block of fragments. Their size is one that the device lists, or with flexible ones a multiple.
#include "fragments.glsl"
#include "parameters.glsl"
#include "multiply.glsl"
#include "epilogue.glsl"
#include "tile.glsl"
#include "staging.glsl"

layout(constant_id = 23) const uint M = 16;
layout(constant_id = 24) const uint N = 16;
layout(constant_id = 25) const uint K = 16;
layout(constant_id = 100) const uint ROOM = 1;  // vectors: the slices, or a fragment for each subgroup

#define Sums coopmat<Sum, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

const uint HIGH = TILE_ROWS / DOWN / M, WIDE = TILE_COLUMNS / ACROSS / N;  // a block, in fragments
#define top (gl_SubgroupID / ACROSS * HIGH * M)
#define left (gl_SubgroupID % ACROSS * WIDE * N)

// The smallest fragments are half a vector deep, and need slices that are addressed so.
const bool IN_PAIRS = K < LANES;
shared uvec4 slices[IN_PAIRS ? 1u : ROOM];
shared uvec2 pairs[IN_PAIRS ? 2u * ROOM : 1u];

uvec4 shared_at(uint at) { return IN_PAIRS ? uvec4(pairs[2u * at], pairs[2u * at + 1u]) : slices[at]; }

void share(uint at, uvec4 value) {
    if (IN_PAIRS) pairs[2u * at] = value.xy, pairs[2u * at + 1u] = value.zw;
    else slices[at] = value;
}

void share_x(uint stage, uint line, uint vector, uvec4 value) {
    share(stage * STAGE + line * X_PITCH + vector, value);
}

void share_w(uint stage, uint line, uint vector, uvec4 value) {
    share(stage * STAGE + W_START + line * W_PITCH + vector, value);
}

// The fragment that starts `lane` elements into the line at `start`.
#define LOAD(fragment, start, lane, pitch, order) { \
    if (IN_PAIRS) coopMatLoad(fragment, pairs, 2u * (start) + 2u * (lane) / LANES, 2u * (pitch), order); \
    else coopMatLoad(fragment, slices, (start) + (lane) / LANES, pitch, order); \
}

Sums sums[WIDE * HIGH];

void multiply_fragments(uint stage, uint k) {
    const int BY_ROW = gl_CooperativeMatrixLayoutRowMajor;
    const int BY_COLUMN = gl_CooperativeMatrixLayoutColumnMajor;
    uint x_start = stage * STAGE, w_start = x_start + W_START;
    coopmat<Element, gl_ScopeSubgroup, M, K, gl_MatrixUseA> x[HIGH];
    coopmat<Element, gl_ScopeSubgroup, K, N, gl_MatrixUseB> w;
    [[unroll]] for (uint i = 0; i < HIGH; i++) LOAD(x[i], x_start + (top + i * M) * X_PITCH, k, X_PITCH, BY_ROW)
    [[unroll]] for (uint j = 0; j < WIDE; j++) {
        if (W_ACROSS) LOAD(w, w_start + k * W_PITCH + left / LANES, j * N, W_PITCH, BY_ROW)
        else LOAD(w, w_start + (left + j * N) * W_PITCH, k, W_PITCH, BY_COLUMN)
        [[unroll]] for (uint i = 0; i < HIGH; i++) {
            sums[j * HIGH + i] = coopMatMulAdd(x[i], w, sums[j * HIGH + i]);
        }
    }
}

// With small fragments, unrolling a whole slice takes a compiler minutes.
void multiply_slice(uint stage) {
    const uint STRETCH = M < 16u ? K : SLICE;
    [[dont_unroll]] for (uint first = 0; first < SLICE; first += STRETCH) {
        [[unroll]] for (uint k = 0; k < STRETCH; k += K) multiply_fragments(stage, first + k);
    }
}

void share_sums(Sums fragment, uint start) {
    if (IN_PAIRS) coopMatStore(fragment, pairs, 2u * start, N / 2u, gl_CooperativeMatrixLayoutRowMajor);
    else coopMatStore(fragment, slices, start, N / 4u, gl_CooperativeMatrixLayoutRowMajor);
}

// Which invocation holds which sum is unspecified, so each fragment passes through shared memory.
void emit_fragments() {
    const uint WIDTH = N / 4u, COUNT = M * WIDTH, SUBGROUP = WORKGROUP / (DOWN * ACROSS);
    uint start = gl_SubgroupID * COUNT, lane = gl_SubgroupInvocationID;
    [[dont_unroll]] for (uint j = 0; j < WIDE; j++) {
        Columns at = columns_in_tile(left + j * N + lane % WIDTH * 4u);
        [[dont_unroll]] for (uint i = 0; i < HIGH; i++) {
            subgroupBarrier();
            // Constant indices keep the sums in registers, with one copy of the epilogue.
            [[unroll]] for (uint each = 0; each < WIDE * HIGH; each++) {
                if (each == j * HIGH + i) share_sums(sums[each], start);
            }
            subgroupBarrier();
            [[unroll]] for (uint first = 0; first < COUNT; first += SUBGROUP) {
                uint quad = first + lane;
                if (COUNT % SUBGROUP == 0u || quad < COUNT) emit_in_tile(quad_from_bits(shared_at(start + quad)), at, top + i * M + quad / WIDTH);
            }
        }
    }
}

void main() {
    find_tile(1u);
    [[unroll]] for (uint i = 0; i < WIDE * HIGH; i++) sums[i] = Sums(0);
    multiply_slices();
    barrier();  // the fragments take the slices' memory
    emit_fragments();
}
