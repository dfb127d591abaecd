// The copy engine: builds 16 bytes of output from wherever `locate` says that they come.
// Positions and addresses count units of UNIT bytes. The shader defines these four functions.
#ifndef GATHER_GLSL
#define GATHER_GLSL

#include "unaligned.glsl"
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

// A vector that holds `run` from place `slot` on, and junk elsewhere. It reads nothing past the
// run's end, so it stays inside the source.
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
    uint last = (run.address + run.count) * UNIT - 1u;
    if (WALK == WALK_CONTIGUOUS_VECTORS) {
        uvec4 low = load_vector(run.source, min(start, last) / 16u);
        return realigned(low, load_vector(run.source, min(start + 16u, last) / 16u), start % 16u, UNIT);
    }
    [[unroll]] for (uint word = 0u; word < 4u; word++) {
        value[word] = load_word(run.source, min(start + 4u * word, last) / 4u);
    }
    return shifted(value, load_word(run.source, min(start + 16u, last) / 4u), start % 4u);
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
        uvec4 replaced = bytes_from(slot * UNIT, UNIT);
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
