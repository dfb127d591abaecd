// Softmax's arithmetic: an element's weight, given its line's peak, and its share of the total.
// Float results weigh in float32, quantized ones as LiteRT does; see docs/internals/formulas.md.
#ifndef SOFTMAX_GLSL
#define SOFTMAX_GLSL

#include "../elementwise/roots.glsl"
#include "exponential.glsl"
#include "finish.glsl"

layout(constant_id = 8) const bool SCALED = false;  // whether beta differs from 1
layout(constant_id = 15) const bool LOGARITHMS = false;  // of the shares, for floats

// 8-bit inputs: a weight per distance from the peak. int16: exp's curve, then the reciprocal's.
layout(binding = 2) readonly buffer Table { int table[]; };
const int CURVE_POINTS = 513;

struct Weighing {
    uint flip;  // all ones if beta is negative, when the peak is the least element
    float shrink, beta;  // a power of two that keeps gaps finite, and beta over that
    int mantissa;  // from an int16 distance to exp's curve
    int exponent;
};

ivec4 look_up(ivec4 at) { return ivec4(table[at.x], table[at.y], table[at.z], table[at.w]); }

// The curve that starts at `start`, interpolated at `x` in [0, 65535].
ivec4 on_curve(int start, ivec4 x) {
    ivec4 at = start + (x >> 7), base = look_up(at);
    return base + (((look_up(at + 1) - base) * (x & 127) + 64) >> 7);
}

// exp multiplies its argument's rounding error by up to 87, so that error is carried beside it.
vec4 float_weights(vec4 x, vec4 peak, float shrink, float beta) {
    precise vec4 a = SCALED ? shrink * x : x, b = SCALED ? shrink * peak : peak;
    precise vec4 gap = a - b, back = gap - a, error = (a - (gap - back)) - (b + back);
    if (SCALED) {
        precise vec4 high = leading_bits(gap), low = gap - high, product = gap * beta;
        precise vec4 beta_high = leading_bits(vec4(beta)), beta_low = beta - beta_high;
        precise vec4 lost = mad(low, beta_low, mad(low, beta_high, mad(high, beta_low, mad(high, beta_high, -product))));
        error = mad(error, beta, lost);
        gap = product;
    }
    bvec4 matters = greaterThan(gap, vec4(VANISHING));
    vec4 weight = value_of(growth(gap));
    weight = mix(vec4(0), mad(weight, error, weight), matters);
    return SCALED ? mix(weight, gap, is_nan(gap)) : weight;
}

uvec4 weights(uvec4 lanes, uvec4 peak_keys, Weighing weighing) {
    uvec4 peak = from_key(peak_keys, weighing.flip);
    if (IS_FLOAT(OUT_TYPE)) {
        vec4 x = to_float(lanes, TYPE);
        return floatBitsToUint(float_weights(x, to_float(peak, TYPE), weighing.shrink, weighing.beta));
    }
    // The distance is one multiply-add. The mask keeps a lane that belongs to no element inside the table.
    uint away = ~weighing.flip | 1u;
    if (TYPE != TYPE_INT16) return uvec4(look_up(ivec4(lanes * away - peak * away) & 255));
    ivec4 gap = rescale(-abs(ivec4(lanes - peak)), weighing.mantissa, weighing.exponent);
    return uvec4(on_curve(0, max(gap, -65535) + 65535));
}

// What weights add to their line's total.
State terms(uvec4 weight) {
    bool coarse = !IS_FLOAT(OUT_TYPE) && TYPE != TYPE_INT16;
    return State(coarse ? (weight + 2048u) >> 12 : weight, uvec4(0));
}

// A total made ready for results(): its logarithm, or its reciprocal and an integer's bit length.
State prepared(State total) {
    if (IS_FLOAT(OUT_TYPE)) {  // a peak weighs 1, unless it is infinite or NaN
        vec4 sum = uintBitsToFloat(total.value), ready = LOGARITHMS ? logarithm(sum) : moderate_quotient(vec4(1), sum);
        return State(floatBitsToUint(mix(NOT_A_NUMBER, ready, greaterThan(sum, vec4(0)))), uvec4(0));
    }
    ivec4 shift;
    ivec4 sum = max(narrowed_sum(total, shift), 1), bits = findMSB(sum) + 1;
    uvec4 fraction = min(((uvec4(sum << (31 - bits)) + 8192u) >> 14) - 65536u, 65535u);
    ivec4 inverse = TYPE == TYPE_INT16 ? on_curve(CURVE_POINTS, ivec4(fraction)) : reciprocal(sum);
    return State(uvec4(inverse), uvec4(bits + shift));
}

uvec4 shares(uvec4 weight, State total) {
    if (IS_FLOAT(OUT_TYPE)) {
        precise vec4 share = uintBitsToFloat(weight) * uintBitsToFloat(total.value);
        return from_float(share, OUT_TYPE);
    }
    const int OUT_BITS = 8 * int(BYTES_OF(OUT_TYPE));
    ivec4 a = ivec4(weight), b = ivec4(total.value), bits = ivec4(total.extra);
    ivec4 shift = TYPE == TYPE_INT16 ? bits - 1 : bits + 11 - OUT_BITS;
    b = mix(b, ivec4(0), greaterThan(shift, ivec4(31)));
    ivec4 product = TYPE == TYPE_INT16 ? a * b : high_product(a, b);
    uvec4 half_step = uvec4(1) << min(shift, 31) >> 1;  // the product is not negative
    ivec4 steps = ivec4(uvec4(product) + half_step >> min(shift, 31));
    if (TYPE == TYPE_INT16) return uvec4(min(steps, 32767));
    return uvec4(min(steps, (1 << OUT_BITS) - 1) - (IS_SIGNED(OUT_TYPE) ? 1 << (OUT_BITS - 1) : 0));
}

uvec4 results(uvec4 lanes, uvec4 peak_keys, Weighing weighing, State total) {
    if (!LOGARITHMS) return shares(weights(lanes, peak_keys, weighing), total);
    vec4 peak = to_float(from_key(peak_keys, 0u), TYPE);
    precise vec4 result = to_float(lanes, TYPE) - peak - uintBitsToFloat(total.value);
    return from_float(result, OUT_TYPE);
}

#endif
