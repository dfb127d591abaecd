// Vectors in the form that is multiplied, and their products.
#include "operands.glsl"

#if PACKED
layout(constant_id = 9) const bool ROW_SUMS = false;  // w's zero point, as int8, is not 0

int dot_bytes(uint a, uint b) {
#if DOT_PRODUCT
    return dotPacked4x8EXT(int(a), int(b));
#else
    ivec4 products = widen(uvec4(a), TYPE_INT8) * widen(uvec4(b), TYPE_INT8);
    return products.x + products.y + products.z + products.w;
#endif
}

int dot_bytes(uvec4 a, uvec4 b) {
    return dot_bytes(a.x, b.x) + dot_bytes(a.y, b.y) + dot_bytes(a.z, b.z) + dot_bytes(a.w, b.w);
}

int int8_zero_point(uint byte, uint type) {
    return zero_point(byte, type) - (type == TYPE_UINT8 ? 128 : 0);
}

uvec4 x_vector(Batch batch, Row row, uint k) { return as_int8(load_x(batch, row, k), X_TYPE); }

uvec4 w_vector(Batch batch, uint column, uint k) {
    uint vectors = ceil_div(depth, LANES);
    uint start = (batch.w * columns + min(column, columns - 1u)) * vectors;
    if (!OVERRUNS) return to_words(w_vectors[start + k / LANES]);
    return mix(uvec4(0), to_words(w_vectors[start + min(k / LANES, vectors - 1u)]), bvec4(k < depth));
}

// The sum of (x - its zero point) over a vector.
int row_sum(uvec4 x) {
    return ROW_SUMS ? dot_bytes(x, uvec4(EVERY_BYTE)) - 16 * int8_zero_point(X, X_TYPE) : 0;
}

// sum (x - zx)(w - zw) = sum x w - zw sum (x - zx) - zx sum w: a row's term, then a column's.
Quad row_term(int row_sum) { return Quad(int8_zero_point(W, W_TYPE) * row_sum); }

Quad column_term(Batch batch, uint column, uint split) {
    ivec4 w_sums = ivec4(to_words(w_vectors[sums_start + batch.w * ceil_div(columns, 4u) + column / 4u]));
    return int(split == 0u) * int8_zero_point(X, X_TYPE) * w_sums;
}

#else
// Vectors of more than four lanes are halves for a cooperative matrix, and stay as they are.
uvec4 widened(uvec4 vector, uint type) {
    return LANES == 4u ? bits_of_quad(widen(vector, type)) : vector;
}

uvec4 x_vector(Batch batch, Row row, uint k) { return widened(load_x(batch, row, k), X_TYPE); }

uvec4 w_vector(Batch batch, uint column, uint k) {
    return widened(load_w(batch, column, k, W_ACROSS), W_TYPE);
}

const bool ROW_SUMS = false;
int row_sum(uvec4 x) { return 0; }
Quad row_term(int row_sum) { return Quad(0); }
Quad column_term(Batch batch, uint column, uint split) { return Quad(0); }
#endif

// Adds a vector of x times four of w: one for each column, or with W_ACROSS one for each k.
void accumulate(inout Quad sums, uvec4 x, uvec4 w[4]) {
    [[unroll]] for (uint i = 0; i < 4u; i++) {
#if PACKED
        sums[i] += dot_bytes(x, w[i]);
#else
        uvec4 across = W_ACROSS ? w[i] : uvec4(w[0][i], w[1][i], w[2][i], w[3][i]);
        sums += quad_from_bits(x)[i] * quad_from_bits(across);
#endif
    }
}
