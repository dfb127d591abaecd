// Between the bits of doubles and other types, in integers: one rounding, and subnormals kept.
#ifndef DOUBLE_CONVERSIONS_GLSL
#define DOUBLE_CONVERSIONS_GLSL

#include "ieee.glsl"

uvec2 soft_from_integer(uvec2 x, bool is_signed) {
    uint sign = x.y & uint(is_signed) << 31;
    uvec2 size = choose(sign != 0u, difference(uvec2(0), x), x);
    int over = int(size.y >> 31);
    return soft_normalized(sign, shifted_right(size, over) | uvec2(size.x & uint(over), 0), 1085 + over);
}

// Towards zero, with 0 for NaN, and within the range of an integer type of so many bits.
uvec2 soft_to_integer(uvec2 x, int bits, bool is_signed) {
    Parts parts = parts_of(x);
    int length = parts.exponent - 1022;
    uvec2 highest = shifted_right(uvec2(~0u), 64 - bits + int(is_signed));
    uvec2 size = shifted_right(shifted_left(parts.mantissa, 11), clamp(64 - length, 0, 63));
    bool negative = x.y >= SIGN_BIT;
    uvec2 usual = choose(negative, difference(uvec2(0), size), size), limit = choose(negative, ~highest, highest);
    bool is_zero = any(bvec3(length < 1, soft_is_nan(x), negative && !is_signed));
    return choose(is_zero, uvec2(0), choose(length > bits - int(is_signed), limit, usual));
}

uvec2 soft_from_float(float value) {
    uint bits = floatBitsToUint(value), sign = bits & SIGN_BIT, size = bits ^ sign;
    int field = max(int(size >> 23), 1), mantissa = int(size) - (field - 1 << 23), shift = 23 - findMSB(mantissa);
    uint exponent = uint(mix(mix(field + 895 - shift, 0, size == 0u), 2046, field == 255)), normal = uint(mantissa << shift);
    return uvec2(normal << 29, (exponent << 20) + (normal >> 3) | sign);
}

// The nearest float of a narrower format, which has so many bits in all and in its fraction.
uint soft_to_float(uvec2 x, int bits, int fraction_bits) {
    int bias = (1 << bits - fraction_bits - 2) - 1, exponent = int(x.y >> 20 & 0x7ffu) - 1023 + bias;
    uint infinity = uint(2 * bias + 1) << fraction_bits, mantissa = SIGN_BIT >> 1 | x.y << 12 >> 2 | x.x >> 22;
    int dropped = min(30 - fraction_bits + max(1 - exponent, 0), 31);
    mantissa |= min(x.x << 10, 1u);
    uint rounded = mantissa + (1u << dropped - 1) - 1u + (mantissa >> dropped & 1u) >> dropped;
    uint size = min(rounded + (uint(clamp(exponent, 1, 2 * bias + 1) - 1) << fraction_bits), infinity);
    size = mix(mix(size, 0u, exponent < -fraction_bits), infinity | 1u << fraction_bits - 1, soft_is_nan(x));
    return size | x.y >> 31 << bits - 1;
}

// Ones in the places after the binary point, for a magnitude of 1 or more.
uvec2 fraction_mask(uvec2 x) {
    return shifted_right(uvec2(~0u, LEAST_NORMAL - 1u), clamp(int(x.y >> 20 & 0x7ffu) - 1023, 0, 63));
}

// To a whole number: `lift` is added before the fraction is cut off. `rises` decides below 1.
uvec2 soft_whole(uvec2 x, uvec2 lift, bool rises) {
    uvec2 small = uvec2(0, x.y & SIGN_BIT | mix(0u, HIGH_OF_ONE, rises));
    return choose(soft_abs(x).y < HIGH_OF_ONE, small, sum(x, lift) & ~fraction_mask(x));
}

// Away from zero or towards it.
uvec2 soft_whole(uvec2 x, bool away) {
    return soft_whole(x, choose(away, fraction_mask(x), uvec2(0)), all(bvec2(away, !soft_is_zero(x))));
}

uvec2 soft_round(uvec2 x) {
    uvec2 mask = fraction_mask(x);
    uint odd = uint((x & sum(mask, uvec2(1, 0))) != uvec2(0)) & mask.x;
    return soft_whole(x, sum(shifted_right(mask, 1), uvec2(odd, 0)), is_below(uvec2(0, HIGH_OF_ONE - LEAST_NORMAL), soft_abs(x)));
}

#endif
