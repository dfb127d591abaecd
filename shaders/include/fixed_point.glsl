// LiteRT's fixed-point arithmetic in 32-bit integers; docs/internals/formulas.md has the formulas.
#ifndef FIXED_POINT_GLSL
#define FIXED_POINT_GLSL

// H: (a * b + 2^30) >> 31.
ivec4 high_product(ivec4 a, ivec4 b) {
    ivec4 high, low;
    imulExtended(a, b, high, low);
    return (high << 1) + ivec4(((uvec4(low) >> 30) + 1u) >> 1);
}

// R: x / 2^n for n in [0, 31], ties away from zero. It cannot overflow.
ivec4 rounding_shift(ivec4 x, ivec4 n) {
    ivec4 mask = ivec4((uvec4(1) << n) - 1u);
    ivec4 threshold = (mask >> 1) - (x >> 31);
    return (x >> n) - ((threshold - (x & mask)) >> 31);
}

// x * 2^n for n >= 0. Where that overflows, the result is at least 2^30 in size, with x's sign.
ivec4 saturating_shift(ivec4 x, ivec4 n) {
    n = min(n, 30);
    ivec4 limit = ivec4(0x7fffffff) >> n;
    return clamp(x, ~limit, limit) << n;
}

// M: x times the ratio that split_multiplier() gave as (mantissa, exponent), rounded twice.
ivec4 rescale(ivec4 x, ivec4 mantissa, ivec4 exponent) {
    ivec4 product = high_product(saturating_shift(x, max(exponent, 0)), mantissa);
    return rounding_shift(product, max(-exponent, 0));
}

ivec4 rescale(ivec4 x, int mantissa, int exponent) {
    return rescale(x, ivec4(mantissa), ivec4(exponent));
}

// R(H(x, mantissa), shift) from 4 x, which must not overflow. The top 32 bits of its product are
// twice H before its rounding, and one shift then rounds as both would.
ivec4 rounded_twice(ivec4 quadrupled, ivec4 mantissa, ivec4 shift) {
    ivec4 high, low;
    imulExtended(quadrupled, mantissa, high, low);
    shift = min(shift, 30);
    return ((quadrupled >> 31) * min(2 * shift, 2) + high + (ivec4(1) << shift | 1)) >> shift + 1;
}

// rescale() in a third of the instructions, for |x| * 2^max(exponent, 0) < 2^29.
ivec4 small_rescale(ivec4 x, ivec4 mantissa, ivec4 exponent) {
    return rounded_twice(x << max(exponent, 0) + 2, mantissa, max(-exponent, 0));
}

// out: the stored value that is `steps` from the zero point. Clamping first avoids overflow.
ivec4 to_stored(ivec4 steps, int zero_point, int low, int high) {
    return clamp(steps, low - zero_point, high - zero_point) + zero_point;
}

// inv: 2^(30 + bits(v)) / v for v > 0, by three Newton steps.
ivec4 reciprocal(ivec4 v) {
    const int FORTY_EIGHT_17THS = 1515870810, MINUS_THIRTY_TWO_17THS = -1010580540;  // times 2^29
    ivec4 d = v << (30 - findMSB(v));
    ivec4 x = FORTY_EIGHT_17THS + high_product(d, ivec4(MINUS_THIRTY_TWO_17THS));
    x += high_product(x, (1 << 29) - high_product(d, x)) << 2;
    x += high_product(x, (1 << 29) - high_product(d, x)) << 2;
    x += high_product(x, (1 << 29) - high_product(d, x)) << 2;
    return ivec4(min(uvec4(x) << 1, 0x7fffffffu));
}

#endif
