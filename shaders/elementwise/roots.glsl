// Square roots and logarithms. Vulkan lets sqrt be 4 ulp off, and log any number of ulp near 1.
// What they give for NaN is junk.
#ifndef ROOTS_GLSL
#define ROOTS_GLSL

#include "exact_division.glsl"
#include "exponential.glsl"

// `result` for a positive, finite x, and NaN for a negative one.
vec4 at_ends(vec4 x, vec4 result, vec4 at_zero, vec4 at_infinity) {
    result = mix(result, at_infinity, equal(floatBitsToUint(x), uvec4(INFINITY_BITS)));
    return mix(mix(result, NOT_A_NUMBER, has_sign(x)), at_zero, is_zero(x));
}

// Correctly rounded: as in exact_quotient, the last places are decided in integers.
vec4 square_root(vec4 x) {
    Unpacked parts = unpacked(x);
    ivec4 mantissa = parts.mantissa << (~parts.exponent & 1);
    precise vec4 square = vec4(mantissa) * 8388608.0, inverse = inversesqrt(square);
    ivec4 root = ivec4(square * inverse), correction;
    nearest_whole(vec4((mantissa << 23) - root * root) * inverse, 0.5, correction);
    root += correction;
    ivec4 rest = (mantissa << 23) - root * root;
    root += ((rest + root - 1) >> 31) - ((root - rest) >> 31);
    return at_ends(x, intBitsToFloat((((parts.exponent + 125) >> 1) << 23) + root), x, x);
}

// Within an ulp, for a finite x that is not negative, at a third of the cost.
vec4 near_root(vec4 x, bool rough) {
    precise vec4 inverse = inversesqrt(max(x, 1e-30)), root = x * inverse;
    return rough ? root : mad(mad(-root, root, x), 0.5 * inverse, root);
}

vec4 inverse_root(vec4 x) {
    Unpacked parts = unpacked(x);
    vec4 square = vec4(parts.mantissa << (parts.exponent & 1));
    precise vec4 result = inversesqrt(square) * power_of_two(75 - (parts.exponent >> 1));
    return at_ends(x, result, with_sign_of(INFINITY, x), vec4(0));
}

// x as m * 2^exponent, with m between the roots of a half and of 2.
vec4 near_one(vec4 x, out vec4 exponent) {
    const int SQRT2_MANTISSA = 0xb504f3;
    Unpacked parts = unpacked(x);
    ivec4 minus_halved = (SQRT2_MANTISSA - parts.mantissa) >> 31;
    exponent = vec4(parts.exponent - 127 - minus_halved);
    return intBitsToFloat(((126 + minus_halved) << 23) + parts.mantissa);
}

vec4 logarithm(vec4 x) {
    vec4 n;
    // ln(1 + f) = 2 atanh(s), arranged so that the quotient s enters only a small correction.
    precise vec4 f = near_one(x, n) - 1.0, s = f / (2.0 + f), z = s * s, half_square = 0.5 * f * f;
    vec4 series = mad(z, polynomial(z, 0.4, 2.0 / 7.0, 2.0 / 9.0), 2.0 / 3.0);
    precise vec4 small = mad(s, mad(z, series, half_square), n * LN2_LOW);
    precise vec4 rest = f - (half_square - small);
    return at_ends(x, mad(n, LN2_HIGH, rest), -INFINITY, x);
}

#endif
