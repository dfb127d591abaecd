// Writes parts of a tensor, and leaves the rest. Other invocations may own other bytes of a word.
// The shader declares UNIT, the bytes that an address counts.
#ifndef STORES_GLSL
#define STORES_GLSL

#include "vector.glsl"

layout(constant_id = 5) const bool ADDS = false;  // to 32-bit integers, in place of replacing them

layout(binding = 0) buffer TargetWords { uint target_words[]; };
layout(binding = 0) buffer TargetVectors { Vector target_vectors[]; };
#ifdef BYTE_STORES
layout(binding = 0) buffer TargetBytes { uint8_t target_bytes[]; };
#endif

void store_word(uint index, uint bits, uint mask) {
    if (mask == ~0u) {
        if (ADDS) atomicAdd(target_words[index], bits);
        else target_words[index] = bits;
    } else if (UNIT < 4u && mask != 0u) {
        atomicAnd(target_words[index], ~mask);
        atomicOr(target_words[index], bits & mask);
    }
}

void store_vector(uint index, uvec4 value, uvec4 mask) {
    if (!ADDS && mask == uvec4(~0u)) {
        target_vectors[index] = to_vector(value);
        return;
    }
    [[unroll]] for (uint word = 0u; word < 4u; word++) {
        store_word(4u * index + word, value[word], mask[word]);
    }
}

// Stores the first UNIT bytes of `value`.
void store_unit(uint address, uvec4 value) {
    if (UNIT == 16u) {
        store_vector(address, value, uvec4(~0u));
    } else if (UNIT >= 4u) {
        [[unroll]] for (uint word = 0u; word < UNIT / 4u; word++) {
            store_word(address * (UNIT / 4u) + word, value[word], ~0u);
        }
    } else {
#ifdef BYTE_STORES
        target_bytes[address * UNIT] = uint8_t(value.x);
        if (UNIT == 2u) target_bytes[address * UNIT + 1u] = uint8_t(value.x >> 8);
#else
        uint shift = address * UNIT % 4u * 8u;
        store_word(address * UNIT / 4u, value.x << shift, (UNIT == 1u ? 0xffu : 0xffffu) << shift);
#endif
    }
}

#endif
