// exp within 2 ulp, from additions and multiplications alone, so every driver gives the same bits.
#ifndef EXPONENTIAL_GLSL
#define EXPONENTIAL_GLSL

#include "nan.glsl"

const float LN2 = 0.6931471805599453, LOG2_E = 1.4426950408889634;
const float LN2_HIGH = 0.693359375, LN2_LOW = -2.1219444005469057e-4;  // n * LN2_HIGH is exact

// The first 12 bits, so that a product of two such values is exact.
vec4 leading_bits(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

// e^r - 1 for |r| <= ln(2) / 2.
vec4 small_expm1(vec4 r) {
    precise vec4 series = 1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0));
    precise vec4 result = r + r * r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * series)));
    return result;
}

// x * 2^n for |n| <= 252. ldexp is undefined where this overflows.
vec4 times_power_of_two(vec4 x, ivec4 n) {
    ivec4 first = n >> 1;
    precise vec4 result = x * intBitsToFloat((first + 127) << 23);
    result *= intBitsToFloat((n - first + 127) << 23);
    return result;
}

vec4 exponential(vec4 x) {
    vec4 bounded = clamp(x, -110.0, 100.0);
    precise vec4 n = roundEven(bounded * LOG2_E);
    precise vec4 mantissa = 1.0 + small_expm1((bounded - n * LN2_HIGH) - n * LN2_LOW);
    return mix(times_power_of_two(mantissa, ivec4(n)), x, is_nan(x));
}

#endif
