// The copy engine: builds 16 bytes of output from wherever `locate` says that they come.
// Positions and addresses count units of UNIT bytes. The shader defines these four functions.
#ifndef GATHER_GLSL
#define GATHER_GLSL

#include "bytes.glsl"
#include "layout_codes.glsl"
#include "run.glsl"

Run locate(uint position);
uint load_word(uint source, uint index);
uvec4 load_vector(uint source, uint index);
uvec4 background(uint vector);

layout(constant_id = 1) const uint UNIT = 16;
layout(constant_id = 2) const uint WALK = WALK_UNITS;

const uint UNITS_PER_VECTOR = 16u / UNIT;
const uint UNITS_PER_WORD = UNIT < 4u ? 4u / UNIT : 1u;
const uint WORDS_PER_UNIT = UNIT > 4u ? UNIT / 4u : 1u;

// Puts the unit at `address` in place number `slot` of `value`.
void load_unit(inout uvec4 value, uint slot, uint source, uint address) {
    if (UNIT == 16u) {
        value = load_vector(source, address);
    } else if (UNIT >= 4u) {
        uint first = address * WORDS_PER_UNIT;
        [[unroll]] for (uint word = 0u; word < WORDS_PER_UNIT; word++) {
            value[slot * WORDS_PER_UNIT + word] = load_word(source, first + word);
        }
    } else {
        uint bits = load_word(source, address / UNITS_PER_WORD) >> (address * UNIT % 4u * 8u);
        uint word = slot / UNITS_PER_WORD;
        value[word] = bitfieldInsert(value[word], bits, int(slot * UNIT % 4u * 8u), int(UNIT * 8u));
    }
}

// A vector that holds `run` from place `slot` on, and junk elsewhere. It reads only words that the
// run touches, so it stays inside the source.
uvec4 load_run(Run run, uint slot) {
    uvec4 value = uvec4(0u);
    if (WALK == WALK_STRIDED_RUNS) {
        [[unroll]] for (uint place = 0u; place < UNITS_PER_VECTOR; place++) {
            uint index = min(place - slot, run.count - 1u);
            load_unit(value, place, run.source, run.address + index * run.step);
        }
        return value;
    }
    uint start = (run.address - slot) * UNIT;  // in bytes; it may wrap below zero
    uint last_word = ((run.address + run.count) * UNIT - 1u) / 4u;
    uint first_word = run.address * UNIT / 4u;
    uint low = load_word(run.source, clamp(start / 4u, first_word, last_word));
    [[unroll]] for (uint word = 0u; word < 4u; word++) {
        uint next = (start + 4u * word + 4u) / 4u;
        uint high = load_word(run.source, clamp(next, first_word, last_word));
        value[word] = shifted(low, high, start % 4u);
        low = high;
    }
    return value;
}

uvec4 gather_units(uint vector, uint count) {
    uvec4 value = background(vector);
    [[unroll]] for (uint slot = 0u; slot < UNITS_PER_VECTOR; slot++) {
        Run run = locate(min(vector * UNITS_PER_VECTOR + slot, count - 1u));
        if (run.source != NO_SOURCE) load_unit(value, slot, run.source, run.address);
    }
    return value;
}

// Each run overwrites the vector from its place on, so the next run trims it.
uvec4 gather_runs(uint vector, uint count) {
    uint first = vector * UNITS_PER_VECTOR;
    uint slots = min(UNITS_PER_VECTOR, count - first);
    uvec4 value = uvec4(0u);
    uint slot = 0u;
    // Not do-while: after one, SwiftShader gives lanes that left early a later round's values.
    while (slot < slots) {
        Run run = locate(first + slot);
        uvec4 loaded = run.source == NO_SOURCE ? background(vector) : load_run(run, slot);
        ivec4 kept_bits = clamp(int(slot * UNIT * 8u) - ivec4(0, 32, 64, 96), 0, 32);
        uvec4 replaced = uvec4(~0u) << (kept_bits / 2) << (kept_bits / 2);  // << 32 is undefined
        value = value & ~replaced | loaded & replaced;
        slot += run.count;
    }
    return value;
}

// Vector number `vector` of an output of `count` units.
uvec4 gather(uint vector, uint count) {
    if (WALK == WALK_UNITS) return gather_units(vector, count);
    return gather_runs(vector, count);
}

#endif
