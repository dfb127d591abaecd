// What a reduction carries along (four states at once), and how two states merge.
#ifndef FOLD_GLSL
#define FOLD_GLSL

#extension GL_EXT_control_flow_attributes : require
#include "float_products.glsl"
#include "keys.glsl"
#include "long.glsl"
#include "wide_sums.glsl"
#ifdef DOUBLES
#include "doubles.glsl"
#endif

layout(constant_id = 4) const uint FOLD = FOLD_FLOAT_SUM;
// Whether the source holds the states of an earlier pass instead of elements.
layout(constant_id = 5) const bool RESUMES = false;
layout(constant_id = 31) const bool COMPENSATED = false;  // for a float sum with no infinite term

#ifdef CHAINED  // the elements are the results of steps
#define FIRST_BINDING 2
#include "../elementwise/chain.glsl"
uvec4 load_elements(uvec4 indices) { return run_chain(indices, uvec4(0)); }
#else
uvec4 load_elements(uvec4 indices) { return load_lanes(indices, TYPE); }
#endif

const bool OF_FLOATS = FOLD == FOLD_FLOAT_SUM || FOLD == FOLD_MOMENTS || FOLD == FOLD_FLOAT_PRODUCT;
const bool OF_LONGS = FOLD == FOLD_WIDE_SUM || FOLD == FOLD_WIDE_PRODUCT || FOLD == FOLD_WIDE_EXTREME;
const bool OF_DOUBLES = FOLD == FOLD_DOUBLE_SUM || FOLD == FOLD_DOUBLE_MANTISSA;
const bool PAIRED = OF_LONGS || OF_DOUBLES || FOLD == FOLD_EXTREME_AT || FOLD == FOLD_FLOAT_PRODUCT || FOLD == FOLD_MOMENTS;

// `value` is a sum, a product or a key. `extra` is the high word of a 64-bit one, a sum of squares, a
// product's exponent, or where the key was found. In memory, all the values come before all the extras.
struct State {
    uvec4 value;
    uvec4 extra;
};

struct Reading {
    uint flip;    // see keys.glsl
    uint zero;    // the integer that counts as false
    uint extras;  // where the source's extras start
};

State no_state() {
    uint one = FOLD == FOLD_FLOAT_PRODUCT ? floatBitsToUint(1.0) : uint(FOLD == FOLD_INTEGER_PRODUCT || FOLD == FOLD_WIDE_PRODUCT);
    return State(uvec4(one), uvec4(FOLD == FOLD_EXTREME_AT ? ~0u : FOLD == FOLD_DOUBLE_MANTISSA ? 0x3ff00000u : 0u));
}

State of_floats(vec4 value, vec4 extra) { return State(floatBitsToUint(value), floatBitsToUint(extra)); }

Long as_long(State state) { return Long(ivec4(0), state.extra, state.value); }
State of_long(Long x) { return State(x.low, x.high); }

State only_where(bvec4 present, State state) {
    State none = no_state();
    return State(mix(none.value, state.value, present), mix(none.extra, state.extra, present));
}

State float_state(vec4 value) {
    if (FOLD == FOLD_MOMENTS) {
        precise vec4 square = value * value;
        return of_floats(value, square);
    }
    if (FOLD == FOLD_FLOAT_PRODUCT) {
        vec4 exponent, mantissa = mantissa_of(value, exponent);
        return of_floats(mantissa, exponent);
    }
    return of_floats(value, vec4(0));
}

#ifdef DOUBLES
State double_state(Long elements, uint flip) {
    if (FOLD == FOLD_WIDE_EXTREME) return of_long(to_double_keys(elements, flip));
    Long values = to_doubles(elements, TYPE);
    return of_long(FOLD == FOLD_DOUBLE_MANTISSA ? double_mantissas(values) : values);
}
#endif

State state_of(uvec4 lanes, uvec4 places, Reading reading) {
#ifdef DOUBLES
    if (OF_DOUBLES) return double_state(small(lanes), 0u);
#endif
    if (OF_FLOATS) return float_state(to_float(lanes, TYPE));
    if (FOLD == FOLD_INTEGER_SUM || FOLD == FOLD_INTEGER_PRODUCT || OF_LONGS) {
        return State(lanes, IS_SIGNED(TYPE) ? sign_words(lanes) : uvec4(0));
    }
    bvec4 zero = equal(IS_FLOAT(TYPE) ? float_magnitude(lanes) : lanes, uvec4(reading.zero));
    if (FOLD == FOLD_TRUTH) return State(uvec4(not(zero)) ^ (reading.flip & 1u), uvec4(0));
    return State(FOLD == FOLD_EXTREME_AT ? to_tying_key(lanes, reading.flip) : to_key(lanes, reading.flip), places);
}

// Turns 64-bit elements into keys, and back.
State flipped(State state, uint flip) { return State(state.value ^ flip, to_key(state.extra, flip)); }

// It needs every lane's index, ALIGNED or not.
State long_state(uvec4 at, uint flip) {
#if defined(CHAINED) && defined(HIGH_WORDS)
    State state = State(load_elements(at), last_high);
#else
    uvec2 a = from_pair(source_longs[at.x]), b = from_pair(source_longs[at.y]);
    uvec2 c = from_pair(source_longs[at.z]), d = from_pair(source_longs[at.w]);
    State state = State(uvec4(a.x, b.x, c.x, d.x), uvec4(a.y, b.y, c.y, d.y));
#endif
#ifdef DOUBLES
    if (TYPE == TYPE_FLOAT64 && FOLD == FOLD_TRUTH) state.extra <<= 1;
    else if (TYPE == TYPE_FLOAT64 || OF_DOUBLES) return double_state(as_long(state), flip);
#endif
    if (OF_FLOATS) return float_state(to_float(long_of(state.value, state.extra, TYPE)));
    if (FOLD == FOLD_TRUTH) return State(min(state.value | state.extra, 1u) ^ (flip & 1u), uvec4(0));
    return FOLD == FOLD_WIDE_EXTREME ? flipped(state, flip) : state;
}

// `places` say where the elements are along the reduction; lower ones win ties.
State load_state(uvec4 indices, uvec4 places, Reading reading) {
    if (!RESUMES && BYTES_OF(TYPE) == 8u) return long_state(indices, reading.flip);
    if (!RESUMES) return state_of(load_elements(indices), places, reading);
    uvec4 extra = PAIRED ? load_lanes(indices + reading.extras, TYPE_UINT32) : uvec4(0);
    return State(load_lanes(indices, TYPE_UINT32), extra);
}

State merge(State a, State b) {
#ifdef DOUBLES
    if (FOLD == FOLD_DOUBLE_SUM) return of_long(double_sums(as_long(a), as_long(b)));
    if (FOLD == FOLD_DOUBLE_MANTISSA) return of_long(mantissa_products(as_long(a), as_long(b)));
#endif
    if (OF_FLOATS) {
        vec4 x = uintBitsToFloat(a.value), y = uintBitsToFloat(b.value);
        precise vec4 value = x + y, extra = uintBitsToFloat(a.extra) + uintBitsToFloat(b.extra);
        if (FOLD == FOLD_FLOAT_PRODUCT) value = mantissa_product(x, y, extra);
        return State(floatBitsToUint(value), PAIRED ? floatBitsToUint(extra) : a.extra);
    }
    if (FOLD == FOLD_INTEGER_PRODUCT) return State(a.value * b.value, a.extra);
    if (FOLD == FOLD_INTEGER_SUM) return State(a.value + b.value, a.extra);
    if (FOLD == FOLD_WIDE_SUM) {
        uvec4 low = a.value + b.value;
        return State(low, a.extra + b.extra + uvec4(lessThan(low, a.value)));
    }
    if (FOLD == FOLD_WIDE_PRODUCT) return of_long(capped_product(as_long(a), as_long(b)));
    if (FOLD == FOLD_WIDE_EXTREME) {
        bvec4 second = mix(greaterThan(b.extra, a.extra), greaterThan(b.value, a.value), equal(a.extra, b.extra));
        return State(mix(a.value, b.value, second), max(a.extra, b.extra));
    }
    uvec4 place = mix(a.extra, b.extra, greaterThan(b.value, a.value));
    place = mix(place, min(a.extra, b.extra), equal(a.value, b.value));
    return State(max(a.value, b.value), FOLD == FOLD_EXTREME_AT ? place : a.extra);
}

// A merge in a long sequence. Kahan's method keeps what rounding has added so far in `extra`.
State appended(State total, State next) {
    if (!COMPENSATED) return merge(total, next);
    precise vec4 before = uintBitsToFloat(total.value), term = uintBitsToFloat(next.value) - uintBitsToFloat(total.extra);
    precise vec4 after = before + term, excess = (after - before) - term;
    return of_floats(after, excess);
}

// The four lanes merged, in every lane.
State merge_lanes(State state) {
    state = merge(state, State(state.value.zwxy, state.extra.zwxy));
    return merge(state, State(state.value.yxwz, state.extra.yxwz));
}

#endif
