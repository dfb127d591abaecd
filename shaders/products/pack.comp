#version 450
// Packs 8-bit weights as int8, with each column's depth in whole vectors that end in zeros. The
// sums of the columns follow, each batch's in whole quads; splice.comp has zeroed them.
#include "parameters.glsl"
#include "operands.glsl"

layout(binding = 2) buffer Sums { int sums[]; };
layout(binding = 2) buffer Packed { uvec4 vectors[]; };

void main() {
    uint count = ceil_div(depth, LANES), index = flat_invocation(), column, vector;
    if (W_ACROSS) column = peel(index, columns);
    vector = peel(index, count);
    if (!W_ACROSS) column = peel(index, columns);
    if (index >= batches) return;

    Batch batch = batch_at(index);
    Loading loading = nothing_loaded(W);
    [[unroll]] for (uint lane = 0; lane < LANES; lane += W_PIECE) {
        load_piece(loading, W, lane, w_run(batch, column, vector * LANES + lane));
    }
    uvec4 packed = with_sign_flipped(awaited(loading, W), W_TYPE == TYPE_UINT8);
    vectors[(index * columns + column) * count + vector] = packed;

    ivec4 parts = ivec4(0);
    [[unroll]] for (uint i = 0; i < 4u; i++) parts += widen(uvec4(packed[i]), TYPE_INT8);
    uint place = 4u * (sums_start + index * ceil_div(columns, 4u)) + column;
    atomicAdd(sums[place], parts.x + parts.y + parts.z + parts.w);
}
