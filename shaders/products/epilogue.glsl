// From sums to the output: bias, requantization, clamp, any elementwise steps, and store.
#include "nan.glsl"
#include "requantize.glsl"

layout(constant_id = 10) const bool SPLIT = false;  // store the bare sums, for finish.comp
layout(constant_id = 11) const uint OUT_TYPE = TYPE_FLOAT32;
layout(constant_id = 12) const bool OUT_QUADS = false;  // each quad is whole, adjacent and aligned
layout(constant_id = 13) const bool BIASED = false;
layout(constant_id = 14) const uint BIAS_TYPE = TYPE_FLOAT32;
layout(constant_id = 15) const bool BIAS_QUADS = false;
layout(constant_id = 16) const uint ROUNDING = ROUNDING_NONE;
layout(constant_id = 17) const bool PER_CHANNEL = false;
layout(constant_id = 36) const bool CLAMPED = false;  // for floats
#if PLAIN_INTEGERS
#include "long_sums.glsl"
layout(constant_id = 106) const bool LONG_SUMS = false;  // the parts of a sum, and its bias, add up in 64 bits
#else
const bool LONG_SUMS = false;
#endif

layout(binding = 2) buffer OutWords { uint out_words[]; };
layout(binding = 2) buffer OutPairs { uvec2 out_pairs[]; };
layout(binding = 2) buffer OutVectors { uvec4 out_vectors[]; };
layout(binding = 3) readonly buffer BiasWords { uint bias_words[]; };
layout(binding = 3) readonly buffer BiasVectors { uvec4 bias_vectors[]; };
// For each quad of columns, two vectors. Portable kernels have no fifth binding for them.
layout(binding = 3 + DOT_PRODUCT) readonly buffer Multipliers { uvec4 multipliers[]; };

#ifdef NARROW_STORES
layout(binding = 2) buffer OutBytes { uint8_t out_bytes[]; };
layout(binding = 2) buffer OutShorts { uint16_t out_shorts[]; };
#endif

#ifdef CHAINED
layout(constant_id = 37) const uint RESULT_TYPE = TYPE_FLOAT32;  // what the steps are given
#define FIRST_BINDING (4 + DOT_PRODUCT)
#include "../elementwise/chain.glsl"
#else
#define RESULT_TYPE OUT_TYPE
#endif

// What four columns have in common for every row.
struct Columns {
    uint first;
    uint inside;  // the same, unless they are past the end
    Quad offset;  // what is added to each sum: the bias, and any term that the kernel puts here
    uvec4 multiplier[2];
    uint bias;  // where the batch's starts
};

Quad bias_at(uint start, uint column) {
    uvec4 lanes;
    if (BIAS_QUADS) {
        lanes = bias_vectors[(start + column) / 4u];
    } else {
        [[unroll]] for (uint i = 0; i < 4u; i++) {
            uint index = start + min(column + i, columns - 1u) * bias_step();
            lanes[i] = lane_of(bias_words[word_of(index, BIAS_TYPE)], index, BIAS_TYPE);
        }
    }
#if FLOATS
    return to_float(lanes, BIAS_TYPE);
#else
    return ivec4(lanes);
#endif
}

uint multipliers_of(Batch batch, uint column) {
    return multipliers_start + 2u * (batch.group * ceil_div(columns, 4u) + column / 4u);
}

// `first` is a multiple of 4, and may be past the end.
Columns columns_at(Batch batch, uint first) {
    uint inside = min(first, (columns - 1u) & ~3u);
    Columns at = Columns(first, inside, Quad(0), uvec4[](uvec4(multiplier.x), uvec4(multiplier.y)), bias_start(batch));
    if (BIASED && !BIAS_BY_ROW && !LONG_SUMS) at.offset = bias_at(at.bias, inside);
    if (PER_CHANNEL) {
        uint start = multipliers_of(batch, inside);
        at.multiplier = uvec4[](multipliers[start], multipliers[start + 1u]);
    }
    return at;
}

Quad biased(Quad sums, Columns at, Place place) {
    return sums + (BIASED && BIAS_BY_ROW ? at.offset + bias_at(place.bias, at.inside) : at.offset);
}

#if FLOATS
uvec4 output_lanes(vec4 sums, Columns at, Place place) {
    if (BIASED) sums = biased(sums, at, place);
    if (CLAMPED) sums = clip(sums, uintBitsToFloat(low), uintBitsToFloat(high));
    return from_float(sums, RESULT_TYPE);
}
#else
uvec4 stored_lanes(ivec4 steps) { return uvec4(to_stored(steps, int(zero_points) >> 16, int(low), int(high))); }

#if PLAIN_INTEGERS
LongSums long_bias_at(uint start, uint column) {
    if (BYTES_OF(BIAS_TYPE) < 8u) return lengthened(bias_at(start, column));
    LongSums bias;
    [[unroll]] for (uint i = 0; i < 4u; i++) {
        uint index = start + min(column + i, columns - 1u) * bias_step();
        bias.low[i] = bias_words[2u * index];
        bias.high[i] = bias_words[2u * index + 1u];
    }
    return bias;
}

uvec4 output_lanes(LongSums sums, Columns at, Place place) {
    if (BIASED) sums = plus(sums, long_bias_at(BIAS_BY_ROW ? place.bias : at.bias, at.inside));
    return stored_lanes(requantize(sums, at.multiplier[0], at.multiplier[1], ROUNDING));
}
#endif

uvec4 output_lanes(ivec4 sums, Columns at, Place place) {
#if PLAIN_INTEGERS
    if (LONG_SUMS) return output_lanes(lengthened(sums), at, place);
#endif
    sums = biased(sums, at, place);
    if (ROUNDING == ROUNDING_NONE) return uvec4(clamp(sums, int(low), int(high)));
    return stored_lanes(requantize(sums, at.multiplier[0], at.multiplier[1], ROUNDING));
}
#endif

void store_quad(uint start, uvec4 lanes) {
    if (BYTES_OF(OUT_TYPE) == 1u) out_words[start / 4u] = pack_bytes(lanes);
    if (BYTES_OF(OUT_TYPE) == 2u) out_pairs[start / 4u] = pack_shorts(lanes);
    if (BYTES_OF(OUT_TYPE) == 4u) out_vectors[start / 4u] = lanes;
}

#ifdef NARROW_STORES
void store_elements(uint start, uint count, uvec4 lanes) {
    [[unroll]] for (uint i = 0; i < 4u; i++) {
        uint index = start + i * output_step();
        if (i >= count) break;
        if (BYTES_OF(OUT_TYPE) == 1u) out_bytes[index] = uint8_t(lanes[i]);
        if (BYTES_OF(OUT_TYPE) == 2u) out_shorts[index] = uint16_t(lanes[i]);
        if (BYTES_OF(OUT_TYPE) == 4u) out_words[index] = lanes[i];
    }
}
#else
// A word that a quad fills in part may be shared with other workgroups. Each changes only its
// own bits, atomically, so their order does not matter.
void store_elements(uint start, uint count, uvec4 lanes) {
    const uint BITS = 8u * BYTES_OF(OUT_TYPE), PER_WORD = 32u / BITS, ELEMENT = ~0u >> 32u - BITS;
    uint word = 0u, mask = 0u;
    if (PER_WORD == 1u) {
        [[unroll]] for (uint i = 0; i < 4u; i++) {
            if (i < count) out_words[start + i * output_step()] = lanes[i];
        }
        return;
    }
    for (uint i = 0; i < count; i++) {
        uint index = start + i * output_step(), shift = index % PER_WORD * BITS;
        word |= (lanes.x & ELEMENT) << shift;
        mask |= ELEMENT << shift;
        lanes = lanes.yzwx;
        if (i + 1u < count && (index + output_step()) / PER_WORD == index / PER_WORD) continue;
        if (mask == ~0u) {
            out_words[index / PER_WORD] = word;
        } else {
            atomicAnd(out_words[index / PER_WORD], ~mask);
            atomicOr(out_words[index / PER_WORD], word);
        }
        word = mask = 0u;
    }
}
#endif

uint partial_index(uint split, uint batch, uint row, uint column) {
    return ((split * batches + batch) * rows + row) * ceil_div(columns, 4u) + column / 4u;
}

void emit_lanes(uvec4 lanes, Columns at, Place place) {
    uint start = place.start + at.first * output_step(), count = OUT_QUADS ? 4u : min(columns - at.first, 4u);
#ifdef CHAINED
    if (STEP_0 != 0u) lanes = run_chain(start + min(uvec4(0, 1, 2, 3), count - 1u) * output_step(), extend(lanes, RESULT_TYPE));
#endif
    if (OUT_QUADS) store_quad(start, lanes);
    else store_elements(start, count, lanes);
}

void emit(Quad sums, Columns at, Place place) {
    if (place.exists && at.first < columns) emit_lanes(output_lanes(sums, at, place), at, place);
}

// Finishes a quad, or stores it as a split's part. The row and the columns may be past the end.
void emit(Quad sums, Columns at, Batch batch, uint split, uint row) {
    if (!SPLIT) emit(sums, at, place_of(batch, row));
    else if (row < rows && at.first < columns) {
        out_vectors[partial_index(split, batch.index, row, at.first)] = bits_of_quad(sums + at.offset);
    }
}
