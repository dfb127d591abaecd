// Stores four states: as they are for a later pass, or as the op's results.
#ifndef FINISH_GLSL
#define FINISH_GLSL

#include "fixed_point.glsl"
#include "fold.glsl"
#include "quotient.glsl"

layout(constant_id = 6) const uint FINISH = FINISH_STATE;
layout(constant_id = 7) const bool CLAMPED = false;
// Whether 32-bit sums are stored as the states of a 64-bit one.
layout(constant_id = 29) const bool WIDENS = false;

struct Writing {
    uint stored;    // how many states or results
    uint low;       // the clamp: integers, or float32 bits
    uint high;
    uint inner;     // places per step along the reduced axis
    uint bias_low;  // takes the input's zero points off a sum
    uint bias_high;
    int mantissa;
    int exponent;   // may be below -31
    int zero_point;
};

uvec4 high_words(State sum) { return FOLD == FOLD_WIDE_SUM ? sum.extra : sign_words(sum.value); }

ivec4 narrowed_sum(State sum, out ivec4 shift) {
    shift = ivec4(0);
    return FOLD == FOLD_WIDE_SUM ? narrowed(sum.value, sum.extra, shift) : ivec4(sum.value);
}

vec4 float_mean(State sum, uvec4 count) {
    ivec4 shift;
    vec4 total = FOLD == FOLD_FLOAT_SUM || FOLD == FOLD_MOMENTS
        ? uintBitsToFloat(sum.value)
        : vec4(narrowed_sum(sum, shift)) * vec4(uvec4(1) << shift);
    vec4 mean = quotient(total, vec4(count));
    return mix(mean, uintBitsToFloat(uvec4(NAN_BITS)), equal(count, uvec4(0)));
}

// The squared distances from the mean. The elements are distances from a rounded mean already, so
// this takes off only what that rounding added.
vec4 spread(State moments, uvec4 count) {
    precise vec4 excess = uintBitsToFloat(moments.value) * float_mean(moments, count);
    precise vec4 squares = uintBitsToFloat(moments.extra), rest = squares - excess;
    return mix(squares, max(rest, 0.0), is_finite(rest));
}

// Ties go away from zero.
uvec4 rounded_mean(State sum, uvec4 count) {
    uvec4 sign = sign_words(high_words(sum)), lift = count / 2u - sign;
    uvec4 low = (sum.value ^ sign) + lift;
    uvec4 high = (sum.extra ^ sign) + uvec4(lessThan(low, lift));
    uvec4 magnitude = FOLD == FOLD_WIDE_SUM ? short_quotient(low, high, count) : short_quotient(low, count);
    return (magnitude ^ sign) - sign;
}

uvec4 rescaled(State sum, Writing writing) {
    ivec4 shift;
    State bias = State(uvec4(writing.bias_low), uvec4(writing.bias_high));
    ivec4 total = narrowed_sum(merge(sum, bias), shift), exponent = writing.exponent + shift;
    ivec4 mantissa = mix(ivec4(writing.mantissa), ivec4(0), lessThan(exponent, ivec4(-31)));
    ivec4 steps = rescale(total, mantissa, max(exponent, -31));
    return uvec4(to_stored(steps, writing.zero_point, int(writing.low), int(writing.high)));
}

// For results of 64 bits, or of a fold of doubles. They are never CLAMPED.
State wide_result_of(State state, uvec4 count, uint flip, Writing writing) {
    if (FOLD == FOLD_INTEGER_SUM) state.extra = sign_words(state.value);
#ifdef DOUBLES
    if (FOLD == FOLD_WIDE_EXTREME && TYPE == TYPE_FLOAT64) return of_long(from_double_keys(as_long(state), flip));
    if (OF_DOUBLES || FINISH == FINISH_MEAN) {
        Long total = to_doubles(as_long(state), OF_DOUBLES ? TYPE_FLOAT64 : TYPE_INT64);
        return of_long(from_doubles(FINISH == FINISH_MEAN ? double_means(total, count) : total, OUT_TYPE));
    }
#endif
    if (FOLD == FOLD_EXTREME_AT) return State(state.extra / writing.inner, uvec4(0));
    return FOLD == FOLD_WIDE_EXTREME ? flipped(state, flip) : state;
}

uvec4 stored_extra(State state) { return WIDENS ? sign_words(state.value) : state.extra; }

uvec4 result_of(State state, uvec4 count, uint flip, Writing writing) {
    if (OF_DOUBLES) return wide_result_of(state, count, flip, writing).value;
    if (FINISH == FINISH_MEAN) {
        return IS_FLOAT(OUT_TYPE) ? from_float(float_mean(state, count), OUT_TYPE)
                                  : rounded_mean(state, count);
    }
    if (FINISH == FINISH_RESCALED) return rescaled(state, writing);
    if (FOLD == FOLD_FLOAT_SUM) return from_float(uintBitsToFloat(state.value), OUT_TYPE);
    if (FOLD == FOLD_MOMENTS) return from_float(spread(state, count), OUT_TYPE);
    if (FOLD == FOLD_FLOAT_PRODUCT) {
        return from_float(with_exponent(uintBitsToFloat(state.value), uintBitsToFloat(state.extra)), OUT_TYPE);
    }
    if (FOLD == FOLD_EXTREME) return from_key(state.value, flip);
    if (FOLD == FOLD_EXTREME_AT) return state.extra / writing.inner;
    return FOLD == FOLD_TRUTH ? state.value ^ (flip & 1u) : state.value;
}

uvec4 clamped(uvec4 lanes, uint low, uint high) {
    if (IS_SIGNED(OUT_TYPE)) return uvec4(clamp(ivec4(lanes), int(low), int(high)));
    if (!IS_FLOAT(OUT_TYPE)) return clamp(lanes, low, high);
    vec4 value = clip(to_float(lanes, OUT_TYPE), uintBitsToFloat(low), uintBitsToFloat(high));
    return from_float(value, OUT_TYPE);
}

// For results of up to 32 bits. `count` is how many elements each state has taken in.
uvec4 finished(State state, uvec4 count, uint flip, Writing writing) {
    uvec4 lanes = result_of(state, count, flip, writing);
    return CLAMPED ? clamped(lanes, writing.low, writing.high) : lanes;
}

void store_state(uint quad, State state, uvec4 count, uint flip, Writing writing) {
    if (FINISH == FINISH_STATE) {
        result_vectors[quad] = to_vector(state.value);
        if (PAIRED || WIDENS) result_vectors[(writing.stored + 3u) / 4u + quad] = to_vector(stored_extra(state));
        return;
    }
    if (BYTES_OF(OUT_TYPE) == 8u) {
        state = wide_result_of(state, count, flip, writing);
        uvec4 low = state.value, high = state.extra;
        result_vectors[2u * quad] = to_vector(uvec4(low.x, high.x, low.y, high.y));
        if (4u * quad + 2u < writing.stored) result_vectors[2u * quad + 1u] = to_vector(uvec4(low.z, high.z, low.w, high.w));
        return;
    }
    store_quad(quad, finished(state, count, flip, writing), OUT_TYPE);
}

#endif
