// A float product as a mantissa and an exponent, so that no partial product overflows or vanishes.
// Else [0, 1e30, 1e30] would give 0 or NaN, by the order of the fold.
#ifndef FLOAT_PRODUCTS_GLSL
#define FLOAT_PRODUCTS_GLSL

#include "exponential.glsl"

// In [1, 2) in size, but for zeros, infinities and NaN, whose exponent means nothing.
vec4 mantissa_of(vec4 x, out vec4 exponent) {
    uvec4 bits = floatBitsToUint(x), field = bits >> 23 & 0xffu;
    exponent = vec4(ivec4(field) - 127);
    uvec4 special = mix(bits, bits & SIGN_BIT, equal(field, uvec4(0)));
    uvec4 usual = bits & ~INFINITY_BITS | floatBitsToUint(1.0);
    return uintBitsToFloat(mix(special, usual, lessThan(field - 1u, uvec4(254))));
}

vec4 mantissa_product(vec4 a, vec4 b, inout vec4 exponent) {
    precise vec4 product = a * b, halved = 0.5 * product;
    bvec4 carries = greaterThanEqual(abs(product), vec4(2));
    exponent += vec4(carries);
    return mix(product, halved, carries);
}

vec4 with_exponent(vec4 mantissa, vec4 exponent) {
    return times_power_of_two(mantissa, ivec4(clamp(exponent, -252.0, 252.0)));
}

#endif
