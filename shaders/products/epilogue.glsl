// From sums to the output: bias, requantization, clamp and store.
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

layout(binding = 2) buffer OutWords { uint out_words[]; };
layout(binding = 2) buffer OutPairs { uvec2 out_pairs[]; };
layout(binding = 2) buffer OutVectors { uvec4 out_vectors[]; };
layout(binding = 3) readonly buffer BiasWords { uint bias_words[]; };
layout(binding = 3) readonly buffer BiasVectors { uvec4 bias_vectors[]; };
// For each quad of columns, two vectors. Portable kernels have no fifth binding for them.
layout(binding = 3 + DOT_PRODUCT) readonly buffer Multipliers { uvec4 multipliers[]; };

uvec4 bias_lanes(uint start, uint column) {
    if (BIAS_QUADS) return bias_vectors[(start + column) / 4u];
    uvec4 lanes;
    [[unroll]] for (uint i = 0; i < 4u; i++) {
        uint index = start + min(column + i, columns - 1u) * bias_step();
        lanes[i] = lane_of(bias_words[word_of(index, BIAS_TYPE)], index, BIAS_TYPE);
    }
    return lanes;
}

uvec4 output_lanes(Quad sums, Batch batch, Place place, uint column) {
#if FLOATS
    if (BIASED) sums += to_float(bias_lanes(place.bias, column), BIAS_TYPE);
    return from_float(clip(sums, uintBitsToFloat(low), uintBitsToFloat(high)), OUT_TYPE);
#else
    if (BIASED) sums += ivec4(bias_lanes(place.bias, column));
    if (ROUNDING == ROUNDING_NONE) return uvec4(clamp(sums, int(low), int(high)));
    uvec4 first = uvec4(multiplier.x), second = uvec4(multiplier.y);
    if (PER_CHANNEL) {
        uint at = multipliers_start + 2u * (batch.group * ceil_div(columns, 4u) + column / 4u);
        first = multipliers[at];
        second = multipliers[at + 1u];
    }
    ivec4 steps = requantize(sums, first, second, ROUNDING);
    return uvec4(to_stored(steps, int(zero_points) >> 16, int(low), int(high)));
#endif
}

void store_quad(uint start, uvec4 lanes) {
    if (BYTES_OF(OUT_TYPE) == 1u) out_words[start / 4u] = pack_bytes(lanes);
    if (BYTES_OF(OUT_TYPE) == 2u) out_pairs[start / 4u] = pack_shorts(lanes);
    if (BYTES_OF(OUT_TYPE) == 4u) out_vectors[start / 4u] = lanes;
}

// A word that a quad fills in part may be shared with other workgroups. Each changes only its
// own bits, atomically, so their order does not matter.
void store_elements(uint start, uint count, uvec4 lanes) {
    const uint BITS = 8u * BYTES_OF(OUT_TYPE), PER_WORD = 32u / BITS, ELEMENT = ~0u >> 32u - BITS;
    uint word = 0u, mask = 0u;
    for (uint i = 0; i < count; i++) {
        uint index = start + i * output_step(), shift = index % PER_WORD * BITS;
        word |= (lanes.x & ELEMENT) << shift;
        mask |= ELEMENT << shift;
        lanes = lanes.yzwx;
        if (i + 1u < count && (index + output_step()) / PER_WORD == index / PER_WORD) continue;
        if (PER_WORD == 1u || mask == ~0u) {
            out_words[index / PER_WORD] = word;
        } else {
            atomicAnd(out_words[index / PER_WORD], ~mask);
            atomicOr(out_words[index / PER_WORD], word);
        }
        word = mask = 0u;
    }
}

uint partial_index(uint split, uint batch, uint row, uint column) {
    return ((split * batches + batch) * rows + row) * ceil_div(columns, 4u) + column / 4u;
}

// Finishes the quad at `column`, which must be below `columns`. The row may be past the end.
void emit(Quad sums, Batch batch, uint split, uint row, uint column) {
    if (SPLIT) {
        uint index = partial_index(split, batch.index, row, column);
        if (row < rows) out_vectors[index] = bits_of_quad(sums);
        return;
    }
    Place place = place_of(batch, row);
    if (!place.exists) return;
    uvec4 lanes = output_lanes(sums, batch, place, column);
    uint start = place.start + column * output_step();
    if (OUT_QUADS) store_quad(start, lanes);
    else store_elements(start, min(columns - column, 4u), lanes);
}
