#version 450
// The product on cooperative matrices: float16 into float32, or int8 into int32. DOWN by ACROSS
// subgroups share a tile, and each keeps a block of fragments, whose size the device gives.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#if FLOATS
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Element float16_t
#define Sum float
#else
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#define Element int8_t
#define Sum int
#endif
#include "parameters.glsl"
#include "multiply.glsl"
#include "epilogue.glsl"
#include "tile.glsl"
#include "staging.glsl"

layout(constant_id = 23) const uint M = 16;
layout(constant_id = 24) const uint N = 16;
layout(constant_id = 25) const uint K = 16;

#define Sums coopmat<Sum, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

const uint HIGH = TILE_ROWS / DOWN / M, WIDE = TILE_COLUMNS / ACROSS / N;  // a block, in fragments

// Slices are addressed in pairs of words, as the smallest fragments are that wide. Each line has
// a spare vector, which spreads the lines over the banks.
const uint PER_PAIR = LANES / 2u;
const uint X_PITCH = 2u * (VECTORS + 1u), W_PITCH = 2u * (W_WIDTH + 1u);
shared uvec2 x_slice[TILE_ROWS * X_PITCH];
shared uvec2 w_slice[W_COUNT / W_WIDTH * W_PITCH];
shared Quad finished[DOWN * ACROSS * M * N / 4u];  // one fragment for each subgroup

void share_x(uint line, uint vector, uvec4 value) {
    x_slice[line * X_PITCH + 2u * vector] = value.xy;
    x_slice[line * X_PITCH + 2u * vector + 1u] = value.zw;
}

void share_w(uint line, uint vector, uvec4 value) {
    w_slice[line * W_PITCH + 2u * vector] = value.xy;
    w_slice[line * W_PITCH + 2u * vector + 1u] = value.zw;
}

Sums sums[HIGH * WIDE];

void multiply_slice(uint top, uint left) {
    const int BY_ROW = gl_CooperativeMatrixLayoutRowMajor;
    const int BY_COLUMN = gl_CooperativeMatrixLayoutColumnMajor;
    for (uint k = 0; k < SLICE; k += K) {
        coopmat<Element, gl_ScopeSubgroup, M, K, gl_MatrixUseA> x[HIGH];
        coopmat<Element, gl_ScopeSubgroup, K, N, gl_MatrixUseB> w;
        [[unroll]] for (uint i = 0; i < HIGH; i++) {
            coopMatLoad(x[i], x_slice, (top + i * M) * X_PITCH + k / PER_PAIR, X_PITCH, BY_ROW);
        }
        [[unroll]] for (uint j = 0; j < WIDE; j++) {
            uint column = left + j * N;
            if (W_ACROSS) coopMatLoad(w, w_slice, k * W_PITCH + column / PER_PAIR, W_PITCH, BY_ROW);
            else coopMatLoad(w, w_slice, column * W_PITCH + k / PER_PAIR, W_PITCH, BY_COLUMN);
            [[unroll]] for (uint i = 0; i < HIGH; i++) {
                sums[i * WIDE + j] = coopMatMulAdd(x[i], w, sums[i * WIDE + j]);
            }
        }
    }
}

// Which invocation holds which sum is unspecified, so each fragment passes through shared memory.
void emit_block(Batch batch, Tile tile, uint top, uint left) {
    const uint WIDTH = N / 4u, COUNT = M * WIDTH;
    uint start = gl_SubgroupID * COUNT;
    [[dont_unroll]] for (uint fragment = 0; fragment < HIGH * WIDE; fragment++) {
        subgroupBarrier();
        // Constant indices keep the sums in registers, with one copy of the epilogue.
        [[unroll]] for (uint i = 0; i < HIGH * WIDE; i++) {
            if (i != fragment) continue;
            coopMatStore(sums[i], finished, start, WIDTH, gl_CooperativeMatrixLayoutRowMajor);
        }
        subgroupBarrier();
        uint row = top + fragment / WIDE * M, column = left + fragment % WIDE * N;
        for (uint i = gl_SubgroupInvocationID; i < COUNT; i += gl_SubgroupSize) {
            Quad quad = finished[start + i];
            emit_in_tile(quad, batch, tile, row + i / WIDTH, column + i % WIDTH * 4u);
        }
    }
}

void main() {
    Tile tile = tile_of_workgroup(1u);
    if (!tile.exists) return;
    Batch batch = batch_at(tile.batch);
    // A driver may pick smaller subgroups than it reported. The spare ones only fetch.
    bool multiplies = gl_SubgroupID < DOWN * ACROSS;
    uint top = gl_SubgroupID / ACROSS * HIGH * M, left = gl_SubgroupID % ACROSS * WIDE * N;

    [[unroll]] for (uint i = 0; i < HIGH * WIDE; i++) sums[i] = Sums(0);

    begin_fetching(batch, tile);
    if (tile.begin < tile.end) fetch(batch, tile, tile.begin);
    for (uint k = tile.begin; k < tile.end; k += SLICE) {
        share_fetched();
        if (k + SLICE < tile.end) fetch(batch, tile, k + SLICE);
        if (multiplies) multiply_slice(top, left);
    }
    share_row_sums();
    if (multiplies) emit_block(batch, tile, top, left);
}
