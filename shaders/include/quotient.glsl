// Float division that holds on GPUs. They multiply by a reciprocal, which is up to 2.5 ulp off
// and vanishes for a huge divisor. These are within 0.501 ulp, so a quotient that float32 can
// hold is exact, and they change nothing where the device's own is correctly rounded.
#ifndef QUOTIENT_GLSL
#define QUOTIENT_GLSL

#include "nan.glsl"
#include "polynomial.glsl"

// a - q * b, exactly: the halves' products need no rounding.
vec4 left_over(vec4 a, vec4 q, vec4 b) {
    precise vec4 q_high = leading_bits(q), q_low = q - q_high;
    precise vec4 b_high = leading_bits(b), b_low = b - b_high;
    return mad(-q_low, b_low, mad(-q_low, b_high, mad(-q_high, b_low, mad(-q_high, b_high, a))));
}

// For finite operands whose quotient and remainder neither overflow nor vanish.
vec4 moderate_quotient(vec4 a, vec4 b) {
    precise vec4 q = a / b, result = q + left_over(a, q, b) / b;
    return result;
}

// Within about an ulp, by one step of Newton's method.
vec4 moderate_inverse(vec4 x) {
    precise vec4 q = 1.0 / x;
    return mad(mad(-q, x, 1.0), q, q);
}

vec4 quotient(vec4 a, vec4 b) {
    const float TINY = 1e-27, HUGE = 1e30, STEP = 4294967296.0;
    vec4 scale = mix(vec4(1), vec4(STEP), lessThan(min(abs(a), abs(b)), vec4(TINY)));
    scale = mix(scale, vec4(1.0 / STEP), greaterThan(abs(b), vec4(HUGE)));
    precise vec4 top = a * scale, bottom = b * scale, q = top / bottom;
    precise vec4 refined = q + left_over(top, q, bottom) / bottom;
    // The correction is NaN if anything is infinite, and could vanish beside a tiny quotient.
    vec4 size = abs(refined);
    return mix(q, refined, both(greaterThan(size, vec4(0)), lessThan(size, vec4(3.4e38))));
}

#endif
