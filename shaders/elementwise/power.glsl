// pow within 8 ulp and with C's special cases. The built-in is 40 to 60 ulp off, and undefined
// for a negative base.
#ifndef POWER_GLSL
#define POWER_GLSL

#include "roots.glsl"
#include "split.glsl"

// log2|x| to about 29 bits, for a finite, nonzero x.
Split split_log2(vec4 x) {
    const float FACTOR = 2.8853900817779268;  // 2 / ln(2)
    const float FACTOR_HIGH = 2.884765625, FACTOR_LOW = 6.244567779268e-4;
    vec4 exponent, m = near_one(x, exponent);

    // ln(m) = 2 atanh(s), where s = (m - 1) / (m + 1) and |s| < 0.172.
    precise vec4 above = m - 1.0, below = m + 1.0;
    precise vec4 s_high = leading_bits(above / below), below_high = leading_bits(below);
    precise vec4 s_low = mad(-s_high, m - (below_high - 1.0), mad(-s_high, below_high, above)) / below;
    precise vec4 s = s_high + s_low, z = s * s;
    vec4 series = polynomial(z, 1.0 / 3.0, 0.2, 1.0 / 7.0, mad(z, 1.0 / 11.0, 1.0 / 9.0));
    precise vec4 rest = mad(s * z, series, s_low);
    precise vec4 atanh_high = leading_bits(s_high + rest), atanh_low = rest - (atanh_high - s_high);

    precise vec4 log_high = FACTOR_HIGH * atanh_high;
    precise vec4 log_low = mad(atanh_high, FACTOR_LOW, FACTOR * atanh_low);
    precise vec4 high = leading_bits(log_high + log_low + exponent);
    precise vec4 low = log_low - ((high - exponent) - log_high);
    return Split(high, low);
}

// |x|^y for a finite, nonzero x.
vec4 magnitude_power(vec4 x, vec4 y) {
    Split logarithm = split_log2(x);
    // Past this, even the base nearest to 1 overflows or vanishes.
    precise vec4 bounded = clamp(y, -4e9, 4e9), y_high = leading_bits(bounded);
    precise vec4 high = y_high * logarithm.high;
    precise vec4 low = mad(bounded - y_high, logarithm.high, bounded * logarithm.low);
    ivec4 exponent;
    precise vec4 n = nearest_whole(clamp(high + low, -200.0, 200.0), 1.0, exponent);
    precise vec4 mantissa = 1.0 + small_expm1(clamp((high - n) + low, -1.0, 1.0) * LN2);
    return times_power_of_two(mantissa, exponent);
}

vec4 power(vec4 x, vec4 y) {
    vec4 result = magnitude_power(x, y);
    bvec4 extreme = either(is_zero(x), not(is_finite(x)));
    bvec4 vanishes = equal(is_zero(x), greaterThan(floatBitsToInt(y), ivec4(0)));
    result = mix(result, mix(INFINITY, vec4(0), vanishes), extreme);

    // So that squares and cubes of whole numbers are whole.
    precise vec4 size = abs(x), square = size * size, cube = square * size;
    result = mix(mix(result, size, equal(y, vec4(1))), square, equal(y, vec4(2)));
    result = mix(result, cube, equal(y, vec4(3)));

    bvec4 whole = equal(floatBitsToUint(trunc(y)), floatBitsToUint(y));
    bvec4 odd = both(whole, bvec4(ivec4(min(abs(y), 16777216.0)) & 1));
    result = mix(result, with_sign_of(result, x), odd);
    bvec4 imaginary = both(both(has_sign(x), not(extreme)), not(whole));
    result = mix(result, NOT_A_NUMBER, either(imaginary, either(is_nan(x), is_nan(y))));
    return mix(result, vec4(1), either(is_zero(y), equal(x, vec4(1))));
}

#endif
