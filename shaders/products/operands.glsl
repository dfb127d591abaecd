// Loads vectors of LANES elements from x and w, by the widest access that their layout allows.
// What lies outside an operand reads as real zero.
#include "vector.glsl"

layout(binding = 0) readonly buffer XWords { uint x_words[]; };
layout(binding = 0) readonly buffer XPairs { uvec2 x_pairs[]; };
layout(binding = 0) readonly buffer XVectors { Vector x_vectors[]; };
layout(binding = 1) readonly buffer WWords { uint w_words[]; };
layout(binding = 1) readonly buffer WPairs { uvec2 w_pairs[]; };
layout(binding = 1) readonly buffer WVectors { Vector w_vectors[]; };

const uint X = 0u, W = 1u;
const uint EVERY_BYTE = 0x01010101u;

// A vector is loaded in pieces of this many elements.
#define PIECE_OF(access, type) \
    ((access) == ACCESS_VECTORS ? LANES : (access) == ACCESS_ELEMENTS ? 1u : 4u / BYTES_OF(type))
const uint X_PIECE = PIECE_OF(X_ACCESS, X_TYPE), W_PIECE = PIECE_OF(W_ACCESS, W_TYPE);

uint word_at(uint operand, uint index) { return operand == X ? x_words[index] : w_words[index]; }

uvec4 whole_vector(uint operand, uint index, uint bytes) {
    if (bytes == 4u) return uvec4(word_at(operand, index));
    if (bytes == 8u) return (operand == X ? x_pairs[index] : w_pairs[index]).xyxy;
    return operand == X ? to_words(x_vectors[index]) : to_words(w_vectors[index]);
}

// Puts the run's first piece in `vector` at `lane`. It selects with mix(), never with ?:, so that
// loads can overlap, and because SwiftShader's compile time explodes on a long chain of branches.
void load_piece(inout uvec4 vector, uint operand, uint lane, Run run) {
    uint type = operand == X ? X_TYPE : W_TYPE, access = operand == X ? X_ACCESS : W_ACCESS;
    uint bits = 8u * BYTES_OF(type), per_word = 32u / bits;
    bool present = run.count != 0u;
    uint start = mix(0u, run.start, present);
    if (access == ACCESS_VECTORS) {
        uvec4 whole = whole_vector(operand, start / LANES, LANES * BYTES_OF(type));
        vector = mix(vector, whole, bvec4(present));
        return;
    }
    uint word = word_at(operand, start / per_word), mask = ~0u;
    if (per_word > 1u && access != ACCESS_WORDS) {
        uint shift = start % per_word * bits;
        uint count = access == ACCESS_ELEMENTS ? 1u : clamp(run.count, 1u, per_word);
        word >>= shift;
        if (access == ACCESS_SHIFTED_WORDS) {
            word |= word_at(operand, (start + count - 1u) / per_word) << 1 << (31u - shift);
        }
        mask >>= 32u - count * bits;
    }
    uint place = lane % per_word * bits, old = vector[lane / per_word];
    vector[lane / per_word] = mix(old, old & ~(mask << place) | (word & mask) << place, present);
}

uvec4 x_zeros() { return uvec4(BYTES_OF(X_TYPE) == 1u ? (zero_points & 0xffu) * EVERY_BYTE : 0u); }

// The stored bits of x[row, k...].
uvec4 load_x(Batch batch, Row row, uint k) {
    uvec4 vector = x_zeros();
    [[unroll]] for (uint lane = 0; lane < LANES; lane += X_PIECE) {
        load_piece(vector, X, lane, x_run(batch, row, k + lane));
    }
    return vector;
}

// The stored bits of w[column, k...], or with W_ACROSS of w[column..., k].
uvec4 load_w(Batch batch, uint column, uint k, bool across) {
    uvec4 vector = uvec4(0);
    [[unroll]] for (uint lane = 0; lane < LANES; lane += W_PIECE) {
        Run run = across ? w_run(batch, column + lane, k)
                         : w_run(batch, min(column, columns - 1u), k + lane);
        load_piece(vector, W, lane, run);
    }
    return vector;
}

// uint8 becomes int8 by taking 128 from the values and from their zero point.
uvec4 as_int8(uvec4 vector, uint type) {
    return type == TYPE_UINT8 ? vector ^ 0x80u * EVERY_BYTE : vector;
}

Quad widen(uvec4 vector, uint type) {
#if FLOATS
    return to_float(unpack_lanes(vector, type), type);
#else
    return ivec4(unpack_lanes(vector, type));
#endif
}
