// Square roots and logarithms. Vulkan lets sqrt be 4 ulp off, and log any number of ulp near 1.
#ifndef ROOTS_GLSL
#define ROOTS_GLSL

#include "exact_division.glsl"
#include "exponential.glsl"

// Correctly rounded: as in exact_quotient, the last places are settled in integers.
vec4 square_root(vec4 x) {
    Unpacked parts = unpacked(x);
    ivec4 mantissa = max(parts.mantissa, 1) << (~parts.exponent & 1);
    ivec4 root = ivec4(sqrt(vec4(mantissa) * 8388608.0));
    root += ivec4(roundEven(vec4((mantissa << 23) - root * root) / vec4(2 * root)));
    ivec4 rest = (mantissa << 23) - root * root;
    root += ivec4(greaterThan(rest, root)) - ivec4(lessThanEqual(rest, -root));
    vec4 result = intBitsToFloat((((parts.exponent + 125) >> 1) << 23) + root);
    result = mix(x, result, is_finite(x));
    return mix(mix(result, NOT_A_NUMBER, has_sign(x)), x, is_zero(x));
}

vec4 logarithm(vec4 x) {
    const int SQRT2_MANTISSA = 0xb504f3;
    Unpacked parts = unpacked(x);
    ivec4 halved = ivec4(greaterThan(parts.mantissa, ivec4(SQRT2_MANTISSA)));
    vec4 n = vec4(parts.exponent - 127 + halved);
    // ln(1 + f) = 2 atanh(s), arranged so that the quotient s enters only a small correction.
    precise vec4 f = intBitsToFloat(((126 - halved) << 23) + parts.mantissa) - 1.0;
    precise vec4 s = f / (2.0 + f), z = s * s, half_square = 0.5 * f * f;
    precise vec4 series = z * (2.0 / 3.0 + z * (0.4 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
    precise vec4 result = n * LN2_HIGH + (f - (half_square - (s * (half_square + series) + n * LN2_LOW)));
    result = mix(x, result, is_finite(x));
    return mix(mix(result, NOT_A_NUMBER, has_sign(x)), uintBitsToFloat(uvec4(SIGN_BIT | INFINITY_BITS)), is_zero(x));
}

#endif
