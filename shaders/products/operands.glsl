// Loads vectors of LANES elements from x and w, by the widest access that their layout allows.
// What lies outside an operand reads as real zero. Nothing here branches, so that loads overlap,
// and because SwiftShader's compile time explodes on a long chain of branches.
#include "unaligned.glsl"
#include "vector.glsl"

layout(binding = 0) readonly buffer XWords { uint x_words[]; };
layout(binding = 0) readonly buffer XPairs { uvec2 x_pairs[]; };
layout(binding = 0) readonly buffer XVectors { Vector x_vectors[]; };
layout(binding = 1) readonly buffer WWords { uint w_words[]; };
layout(binding = 1) readonly buffer WPairs { uvec2 w_pairs[]; };
layout(binding = 1) readonly buffer WVectors { Vector w_vectors[]; };

#ifdef FUSED  // a sibling product has a w of its own
layout(binding = 10) readonly buffer SiblingWords { uint sibling_words[]; };
layout(binding = 10) readonly buffer SiblingPairs { uvec2 sibling_pairs[]; };
layout(binding = 10) readonly buffer SiblingVectors { Vector sibling_vectors[]; };
bool of_sibling = false;
#define FROM_W(items, index) (of_sibling ? sibling_##items[index] : w_##items[index])
#else
#define FROM_W(items, index) w_##items[index]
#endif

const uint X = 0u, W = 1u;
const uint EVERY_BYTE = 0x01010101u;

// A scattered vector is loaded in pieces of this many elements.
#define PIECE_OF(access, type) \
    ((access) == ACCESS_WORDS ? 4u / BYTES_OF(type) : (access) == ACCESS_ELEMENTS ? 1u : LANES)
const uint X_PIECE = PIECE_OF(X_ACCESS, X_TYPE), W_PIECE = PIECE_OF(W_ACCESS, W_TYPE);

uint bytes_of(uint operand) { return operand == X ? BYTES_OF(X_TYPE) : BYTES_OF(W_TYPE); }
uint access_of(uint operand) { return operand == X ? X_ACCESS : W_ACCESS; }
uint alignment_of(uint operand) { return operand == X ? X_ALIGNMENT : W_ALIGNMENT; }
uint word_at(uint operand, uint index) { return operand == X ? x_words[index] : FROM_W(words, index); }

uvec4 vector_at(uint operand, uint index, uint bytes) {
    if (bytes == 4u) return uvec4(word_at(operand, index));
    if (bytes == 8u) return (operand == X ? x_pairs[index] : FROM_W(pairs, index)).xyxy;
    return operand == X ? to_words(x_vectors[index]) : to_words(FROM_W(vectors, index));
}

// Loads as they were asked for. Nothing waits for them until awaited() is called.
struct Loading {
    uvec4 low, high;
    Run run;
};

uvec4 zeros_of(uint operand) {
    if (operand == W) return uvec4(W_TYPE == TYPE_UINT8 && PACKED != 0 ? 0x80u * EVERY_BYTE : 0u);
    return uvec4(BYTES_OF(X_TYPE) == 1u ? (zero_points & 0xffu) * EVERY_BYTE : 0u);
}

Loading nothing_loaded(uint operand) { return Loading(zeros_of(operand), uvec4(0), Run(0u, 0u, 0u)); }

// Unaligned bytes come as the vectors or words around them, but never from past the run's end.
void load_shifted(inout Loading loading, uint operand, Run run) {
    uint bytes = bytes_of(operand), start = run.start * bytes;
    uint last = mix(0u, start + min(run.end, LANES) * bytes - 1u, run.begin < run.end);
    if (WIDE_LOADS && LANES * bytes == 16u) {
        loading.low = vector_at(operand, min(start, last) / 16u, 16u);
        loading.high = vector_at(operand, min(start + 16u, last) / 16u, 16u);
        return;
    }
    [[unroll]] for (uint word = 0u; word < 4u; word++) {
        loading.low[word] = word_at(operand, min(start + 4u * word, last) / 4u);
    }
    loading.high.x = word_at(operand, min(start + 16u, last) / 4u);
}

// Adds the run's first piece, which belongs at `lane`.
void load_piece(inout Loading loading, uint operand, uint lane, Run run) {
    uint access = access_of(operand), bits = 8u * bytes_of(operand), per_word = 32u / bits;
    bool present = run.begin < run.end;
    uint start = mix(0u, run.start, present);
    loading.run = run;
    if (access == ACCESS_VECTORS) {
        loading.low = vector_at(operand, start / LANES, LANES * bits / 8u);
    } else if (access == ACCESS_SHIFTED) {
        load_shifted(loading, operand, run);
    } else {
        uint word = word_at(operand, start / per_word), old = loading.low[lane / per_word];
        if (access == ACCESS_ELEMENTS) {
            word = bitfieldInsert(old, word >> start % per_word * bits, int(lane % per_word * bits), int(bits));
        }
        loading.low[lane / per_word] = mix(old, word, present);
    }
}

// The vector's stored bits.
uvec4 awaited(Loading loading, uint operand) {
    Run run = loading.run;
    uint access = access_of(operand), bytes = bytes_of(operand), alignment = alignment_of(operand);
    if (access == ACCESS_VECTORS) return mix(zeros_of(operand), loading.low, bvec4(run.begin < run.end));
    if (access != ACCESS_SHIFTED) return loading.low;
    uvec4 vector = loading.low;
    if (WIDE_LOADS && LANES * bytes == 16u) {
        vector = realigned(loading.low, loading.high, run.start * bytes % 16u, alignment);
    } else if (alignment < 4u) {
        vector = shifted(loading.low, loading.high.x, run.start * bytes % 4u);
    }
    uvec4 kept = bytes_from(min(run.begin, LANES) * bytes, alignment) & ~bytes_from(min(run.end, LANES) * bytes, alignment);
    return vector & kept | zeros_of(operand) & ~kept;
}

// x[row, k...].
Loading load_x(Batch batch, Row row, uint k) {
    Loading loading = nothing_loaded(X);
    [[unroll]] for (uint lane = 0; lane < LANES; lane += X_PIECE) {
        load_piece(loading, X, lane, x_run(batch, row, k + lane));
    }
    return loading;
}

// uint8 becomes int8 by taking 128 from the values and from their zero point, and back.
uvec4 with_sign_flipped(uvec4 vector, bool flips) { return flips ? vector ^ 0x80u * EVERY_BYTE : vector; }

Quad widen(uvec4 vector, uint type) {
#if FLOATS
    return to_float(unpack_lanes(vector, type), type);
#else
    return ivec4(unpack_lanes(vector, type));
#endif
}

#if PLAIN_INTEGERS
layout(constant_id = 109) const uint X_PART = PART_WHOLE;

ivec4 part_of(ivec4 x) { return X_PART == PART_LOW_BYTE ? x & 0xff : X_PART == PART_HIGH_BYTE ? x >> 8 : x; }
#else
#define part_of(x) (x)
#endif
