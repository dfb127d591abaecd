// Float division and remainder with the same bits on every device. The last places are decided
// in integers. quotient.glsl is quicker, and all but as exact.
#ifndef EXACT_DIVISION_GLSL
#define EXACT_DIVISION_GLSL

#include "nan.glsl"

// A finite, nonzero magnitude as mantissa * 2^(exponent - 150), the mantissa having 24 bits.
struct Unpacked {
    ivec4 mantissa;
    ivec4 exponent;
};

Unpacked normalized(ivec4 mantissa, ivec4 exponent) {
    ivec4 shift = 23 - findMSB(mantissa | 1);
    return Unpacked(mantissa << shift, exponent - shift);
}

Unpacked unpacked(vec4 x) {
    ivec4 bits = ivec4(magnitude_bits(x));
    ivec4 exponent = max(bits >> 23, 1);
    return normalized(bits - ((exponent - 1) << 23), exponent);
}

// Overflows to infinity, and truncates where the result is subnormal.
vec4 repacked(Unpacked x) {
    ivec4 normal = ((clamp(x.exponent, 1, 254) - 1) << 23) + x.mantissa;
    normal = mix(normal, ivec4(INFINITY_BITS), greaterThan(x.exponent, ivec4(254)));
    ivec4 subnormal = x.mantissa >> clamp(1 - x.exponent, 0, 31);
    return intBitsToFloat(mix(normal, subnormal, lessThan(x.exponent, ivec4(1))));
}

// |a| / |b| rounded to nearest, for a finite a and a finite, nonzero b.
vec4 exact_quotient(vec4 a, vec4 b) {
    Unpacked top = unpacked(a), bottom = unpacked(b);
    ivec4 smaller = ivec4(lessThan(top.mantissa, bottom.mantissa));
    ivec4 dividend = top.mantissa << smaller, divisor = max(bottom.mantissa, 1);
    // The estimate is a few units off, so the true remainder fits in 32 bits though its terms wrap.
    ivec4 quotient = ivec4(vec4(dividend) / vec4(divisor) * 8388608.0);
    ivec4 remainder = (dividend << 23) - quotient * divisor;
    ivec4 correction = ivec4(roundEven(vec4(remainder) / vec4(divisor)));
    ivec4 twice = 2 * (remainder - correction * divisor);  // a quotient is never an exact tie
    quotient += correction + ivec4(greaterThan(twice, divisor)) - ivec4(lessThan(twice, -divisor));
    vec4 result = repacked(Unpacked(quotient, top.exponent - bottom.exponent - smaller + 127));
    return mix(result, vec4(0), is_zero(a));
}

// C's fmod, which is exact: the remainder with a's sign.
vec4 truncated_remainder(vec4 a, vec4 b) {
    Unpacked top = unpacked(a), bottom = unpacked(b);
    uvec4 divisor = uvec4(max(bottom.mantissa, 1)), rest = uvec4(top.mantissa) % divisor;
    ivec4 shifts = max(top.exponent - bottom.exponent, 0);
    while (any(greaterThan(shifts, ivec4(0)))) {
        ivec4 now = min(shifts, 8);
        rest = (rest << now) % divisor;
        shifts -= now;
    }
    vec4 result = repacked(normalized(ivec4(rest), bottom.exponent));
    result = with_sign_of(mix(result, vec4(0), equal(rest, uvec4(0))), a);
    result = mix(result, a, lessThan(magnitude_bits(a), magnitude_bits(b)));
    bvec4 undefined = either(either(not(is_finite(a)), is_nan(b)), is_zero(b));
    return mix(result, vec4(uintBitsToFloat(NAN_BITS)), undefined);
}

#endif
