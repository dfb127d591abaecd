// Vectors in the form that is multiplied, and their products.
#include "operands.glsl"

#if PACKED
layout(constant_id = 9) const bool W_OFFSET = false;  // w's zero point, as int8, is not 0
// Whether x is multiplied as uint8, for a chip whose one fast dot product mixes the signs.
layout(constant_id = 28) const bool X_UNSIGNED = false;

// With four lanes, bytes are widened to floats, and their zero points taken off at once.
const bool WIDENED = LANES == 4u, ROW_SUMS = W_OFFSET && !WIDENED;
const uint X_AS = X_UNSIGNED ? TYPE_UINT8 : TYPE_INT8;

int x_zero_point() {
    return zero_point(X, X_TYPE) + (X_UNSIGNED ? 128 : 0) - (X_TYPE == TYPE_UINT8 ? 128 : 0);
}

int w_zero_point() { return zero_point(W, W_TYPE) - (W_TYPE == TYPE_UINT8 ? 128 : 0); }

int dot_bytes(uint x, uint w) {
#if DOT_PRODUCT
    return X_UNSIGNED ? dotPacked4x8EXT(int(w), x) : dotPacked4x8EXT(int(x), int(w));
#else
    ivec4 products = widen(uvec4(x), X_AS) * widen(uvec4(w), TYPE_INT8);
    return products.x + products.y + products.z + products.w;
#endif
}

// In this order, each addition is part of the instruction before it.
int plus_dot(int sum, uvec4 x, uvec4 w) {
    return sum + dot_bytes(x.x, w.x) + dot_bytes(x.y, w.y) + dot_bytes(x.z, w.z) + dot_bytes(x.w, w.w);
}

uvec4 x_vector(Loading loading) {
    uvec4 bytes = with_sign_flipped(awaited(loading, X), X_TYPE != X_AS);
    return WIDENED ? floatBitsToUint(vec4(widen(bytes, X_AS) - x_zero_point())) : bytes;
}

Loading load_w(Batch batch, uint column, uint k) {
    uint length = ceil_div(depth, 16u) * 16u;
    uint start = (batch.w * columns + min(column, columns - 1u)) * (length / LANES);
    uvec4 bytes = vector_at(W, start + (OVERRUNS ? min(k, length - LANES) : k) / LANES, LANES);
    return Loading(bytes, uvec4(0), run_of(0u, k, length));
}

uvec4 w_vector(Loading loading) {
    if (WIDENED) return floatBitsToUint(vec4(widen(loading.low, TYPE_INT8) - w_zero_point()));
    return mix(uvec4(0), loading.low, bvec4(!OVERRUNS || loading.run.end != 0u));
}

// The sum of (x - its zero point) over a vector.
int row_sum(uvec4 x) { return ROW_SUMS ? plus_dot(-16 * x_zero_point(), x, uvec4(EVERY_BYTE)) : 0; }

// sum (x - zx)(w - zw) = sum x w - zw sum (x - zx) - zx sum w: a row's term, then a column's.
Quad row_term(int row_sum) { return Quad(w_zero_point() * row_sum); }

Quad column_term(Batch batch, uint column, uint split) {
    if (WIDENED) return Quad(0);
    ivec4 w_sums = ivec4(to_words(w_vectors[sums_start + batch.w * ceil_div(columns, 4u) + column / 4u]));
    return int(split == 0u) * x_zero_point() * w_sums;
}

#else
#if TAKES_WEIGHTS
#include "weights.glsl"
#endif

// w[column, k...], or with W_ACROSS w[column..., k].
Loading load_w(Batch batch, uint column, uint k) {
#if TAKES_WEIGHTS
    if (QUANTIZED) return load_weights(batch, column, k);
#endif
    Loading loading = nothing_loaded(W);
    [[unroll]] for (uint lane = 0; lane < LANES; lane += W_PIECE) {
        Run run = W_ACROSS ? w_run(batch, column + lane, k)
                           : w_run(batch, min(column, columns - 1u), k + lane);
        load_piece(loading, W, lane, run);
    }
    return loading;
}

#if PLAIN_INTEGERS
// Whether the operand is bytes with a zero point.
layout(constant_id = 108) const bool X_OFFSET = false;
layout(constant_id = 9) const bool W_OFFSET = false;

uvec4 x_vector(Loading loading) {
    return uvec4(part_of(widen(awaited(loading, X), X_TYPE) - (X_OFFSET ? zero_point(X, X_TYPE) : 0)));
}

uvec4 w_vector(Loading loading) {
    return uvec4(widen(awaited(loading, W), W_TYPE) - (W_OFFSET ? zero_point(W, W_TYPE) : 0));
}
#else
// Vectors of more than four lanes are halves for a cooperative matrix, and stay as they are.
uvec4 widened(uvec4 vector, uint type) {
    return LANES == 4u ? bits_of_quad(widen(vector, type)) : vector;
}

uvec4 x_vector(Loading loading) { return widened(awaited(loading, X), X_TYPE); }

uvec4 w_vector(Loading loading) {
#if TAKES_WEIGHTS
    if (QUANTIZED) return real_weights(loading);
#endif
    return widened(awaited(loading, W), W_TYPE);
}
#endif

const bool ROW_SUMS = false;
int row_sum(uvec4 x) { return 0; }
Quad row_term(int row_sum) { return Quad(0); }
Quad column_term(Batch batch, uint column, uint split) { return Quad(0); }
#endif

// These add a vector of x times four of w: one for each column, or with W_ACROSS one for each k.
uvec4 across_at(uvec4 w[4], uint k) { return W_ACROSS ? w[k] : uvec4(w[0][k], w[1][k], w[2][k], w[3][k]); }

// NVIDIA's driver would not fuse a multiplication and an addition by itself.
void accumulate(inout vec4 sums, uvec4 x, uvec4 w[4]) {
    [[unroll]] for (uint k = 0; k < 4u; k++) sums = fma(vec4(uintBitsToFloat(x[k])), uintBitsToFloat(across_at(w, k)), sums);
}

void accumulate(inout ivec4 sums, uvec4 x, uvec4 w[4]) {
    [[unroll]] for (uint i = 0; i < 4u; i++) {
#if PACKED
        sums[i] = plus_dot(sums[i], x, w[i]);
#else
        sums += int(x[i]) * ivec4(across_at(w, i));
#endif
    }
}
