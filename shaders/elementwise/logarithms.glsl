// Logarithms other than the natural one. Here and in the files that follow this pattern, `rough`
// says that the result is a float16, for which GPUs' own approximations do.
#ifndef LOGARITHMS_GLSL
#define LOGARITHMS_GLSL

#include "roots.glsl"

// f - ln(1 + f), for a 1 + f between the roots of a half and of 2.
vec4 log_shortfall(vec4 f) {
    precise vec4 s = f / (2.0 + f), z = s * s, half_square = 0.5 * f * f;
    vec4 series = mad(z, polynomial(z, 0.4, 2.0 / 7.0, 2.0 / 9.0), 2.0 / 3.0);
    return mad(-s, mad(z, series, half_square), half_square);
}

// ln(1 + x) + doublings * ln(2), for a finite x above -1.
vec4 plain_log1p(vec4 x, vec4 doublings, bool rough) {
    precise vec4 whole = 1.0 + x;
    if (rough) {
        precise vec4 near = x * polynomial(x, 1.0, -0.5, 1.0 / 3.0), far = log2(whole) * LN2;
        return mix(far, near, lessThan(abs(x), vec4(0.03125)));
    }
    // 1 + x is (1 + f) * 2^n. f comes from x, as `whole` has lost its last bits.
    ivec4 n = (floatBitsToInt(whole) - floatBitsToInt(0.70710677)) >> 23;
    precise vec4 f = intBitsToFloat(floatBitsToInt(x) - (n << 23)) + (power_of_two(max(-n, -127)) - 1.0);
    precise vec4 count = vec4(n) + doublings, rest = f - mad(count, -LN2_LOW, log_shortfall(f));
    return mad(count, LN2_HIGH, rest);
}

vec4 log_of_one_plus(vec4 x, bool rough) {
    precise vec4 whole = 1.0 + x;
    return at_ends(whole, with_sign_of(plain_log1p(x, vec4(0), rough), x), -INFINITY, x);
}

// The logarithms of e and of 2 in the new base each come as 12 bits and the rest.
vec4 log_in_base(vec4 x, vec2 of_e, vec2 of_two, bool rough) {
    if (rough) return at_ends(x, mix(log2(x) * (of_two.x + of_two.y), vec4(0), equal(x, vec4(1))), -INFINITY, x);
    vec4 n;
    precise vec4 f = near_one(x, n) - 1.0, high = leading_bits(f), low = (f - high) - log_shortfall(f);
    vec4 small = mad(low, of_e.x + of_e.y, mad(high, of_e.y, n * of_two.y));
    return at_ends(x, mad(n, of_two.x, mad(high, of_e.x, small)), -INFINITY, x);
}

vec4 binary_log(vec4 x, bool rough) { return log_in_base(x, vec2(1.4423828125, 3.1222839e-4), vec2(1, 0), rough); }

vec4 decimal_log(vec4 x, bool rough) {
    return log_in_base(x, vec2(0.4342041015625, 9.038034e-5), vec2(0.301025390625, 4.605039e-6), rough);
}

vec4 log_of_summed_exponentials(vec4 a, vec4 b) {
    precise vec4 gap = mix(min(abs(a - b), 100.0), vec4(0), equal(a, b));
    precise vec4 result = max(a, b) + plain_log1p(exponential(-gap), vec4(0), false);
    return mix(result, NOT_A_NUMBER, either(is_nan(a), is_nan(b)));
}

#endif
