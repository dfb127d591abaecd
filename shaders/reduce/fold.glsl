// What a reduction carries along (four states at once), and how two states merge.
#ifndef FOLD_GLSL
#define FOLD_GLSL

#include "keys.glsl"
#include "wide.glsl"

layout(constant_id = 4) const uint FOLD = FOLD_FLOAT_SUM;
// Whether the source holds the states of an earlier pass instead of elements.
layout(constant_id = 5) const bool RESUMES = false;

const bool PAIRED = FOLD == FOLD_WIDE_SUM || FOLD == FOLD_EXTREME_AT;

// `value` is a sum or a key. `extra` is a wide sum's high word, or where the key was found.
// In memory, all the values come before all the extras.
struct State {
    uvec4 value;
    uvec4 extra;
};

struct Reading {
    uint flip;    // see keys.glsl
    uint zero;    // the integer that counts as false
    uint extras;  // where the source's extras start
};

State no_state() { return State(uvec4(0), uvec4(FOLD == FOLD_EXTREME_AT ? ~0u : 0u)); }

State only_where(bvec4 present, State state) {
    State none = no_state();
    return State(mix(none.value, state.value, present), mix(none.extra, state.extra, present));
}

State state_of(uvec4 lanes, uvec4 places, Reading reading) {
    if (FOLD == FOLD_FLOAT_SUM) return State(floatBitsToUint(to_float(lanes, TYPE)), uvec4(0));
    if (FOLD == FOLD_INTEGER_SUM || FOLD == FOLD_WIDE_SUM) {
        return State(lanes, IS_SIGNED(TYPE) ? sign_words(lanes) : uvec4(0));
    }
    bvec4 zero = equal(IS_FLOAT(TYPE) ? float_magnitude(lanes) : lanes, uvec4(reading.zero));
    if (FOLD == FOLD_TRUTH) return State(uvec4(not(zero)) ^ (reading.flip & 1u), uvec4(0));
    if (FOLD == FOLD_EXTREME_AT && IS_FLOAT(TYPE)) lanes = mix(lanes, uvec4(0), zero);  // -0 ties 0
    return State(to_key(lanes, reading.flip), places);
}

// `places` say where the elements are along the reduction; lower ones win ties.
State load_state(uvec4 indices, uvec4 places, Reading reading) {
    if (!RESUMES) return state_of(load_lanes(indices, TYPE), places, reading);
    uvec4 extra = PAIRED ? load_lanes(indices + reading.extras, TYPE_UINT32) : uvec4(0);
    return State(load_lanes(indices, TYPE_UINT32), extra);
}

State merge(State a, State b) {
    if (FOLD == FOLD_FLOAT_SUM) {
        precise vec4 sum = uintBitsToFloat(a.value) + uintBitsToFloat(b.value);
        return State(floatBitsToUint(sum), a.extra);
    }
    if (FOLD == FOLD_INTEGER_SUM) return State(a.value + b.value, a.extra);
    if (FOLD == FOLD_WIDE_SUM) {
        uvec4 low = a.value + b.value;
        return State(low, a.extra + b.extra + uvec4(lessThan(low, a.value)));
    }
    uvec4 place = mix(a.extra, b.extra, greaterThan(b.value, a.value));
    place = mix(place, min(a.extra, b.extra), equal(a.value, b.value));
    return State(max(a.value, b.value), FOLD == FOLD_EXTREME_AT ? place : a.extra);
}

// The four lanes merged, in every lane.
State merge_lanes(State state) {
    state = merge(state, State(state.value.zwxy, state.extra.zwxy));
    return merge(state, State(state.value.yxwz, state.extra.yxwz));
}

#endif
