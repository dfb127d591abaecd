// exp within 2 ulp, from additions and multiplications alone. Vulkan lets the built-in be far off.
#ifndef EXPONENTIAL_GLSL
#define EXPONENTIAL_GLSL

#include "nan.glsl"
#include "polynomial.glsl"

const float LN2 = 0.6931471805599453, LOG2_E = 1.4426950408889634;
const float LN2_HIGH = 0.693359375, LN2_LOW = -2.1219444005469057e-4;  // n * LN2_HIGH is exact

// e^r - 1 for |r| <= ln(2) / 2.
vec4 small_expm1(vec4 r) {
    precise vec4 square = r * r;
    vec4 series = polynomial(r, 0.5, 0.16666577, 4.1666555e-2, mad(r, 1.3926176e-3, 8.363173e-3));
    return mad(square, series, r);
}

// (1 + excess) * 2^exponent.
struct Growth {
    vec4 excess;
    ivec4 exponent;
};

Growth growth(vec4 x) {
    ivec4 exponent;
    vec4 n = nearest_whole(x, LOG2_E, exponent);
    return Growth(small_expm1(mad(n, -LN2_LOW, mad(n, -LN2_HIGH, x))), exponent);
}

// e^(high + low), where low holds the bits that high has no room for. Their sum is about
// `rough` times `factor`.
Growth growth(vec4 high, vec4 low, vec4 rough, float factor) {
    ivec4 exponent;
    vec4 n = nearest_whole(rough, factor * LOG2_E, exponent);
    precise vec4 rest = mad(n, -LN2_HIGH, high) + mad(n, -LN2_LOW, low);
    return Growth(small_expm1(rest), exponent);
}

// For n in [-126, 127]. At -127 it is 0.
vec4 power_of_two(ivec4 n) { return intBitsToFloat((n + 127) << 23); }

// x * 2^n for |n| <= 252. ldexp is undefined where this overflows.
vec4 times_power_of_two(vec4 x, ivec4 n) {
    precise vec4 result = x * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
    return result;
}

// For a result from 2^-126.5 to 2^127.
vec4 value_of(Growth g) {
    vec4 scale = power_of_two(g.exponent);
    precise vec4 result = (1.0 + g.excess) * scale;
    return result;
}

const float VANISHING = -87.5;  // exp of it is subnormal, but value_of() still takes it

// Junk for NaN.
vec4 exponential(vec4 x) {
    Growth g = growth(clamp(x, -110.0, 100.0));
    precise vec4 mantissa = 1.0 + g.excess;
    return times_power_of_two(mantissa, g.exponent);
}

#endif
