// a * b + c in one instruction where there is one. Some drivers round the product and some do not,
// so callers hold their accuracy both ways. A driver does the same in every kernel, as the build
// marks each fma as precise.
#ifndef POLYNOMIAL_GLSL
#define POLYNOMIAL_GLSL

vec4 mad(vec4 a, vec4 b, vec4 c) { return fma(a, b, c); }
vec4 mad(vec4 a, vec4 b, float c) { return fma(a, b, vec4(c)); }
vec4 mad(vec4 a, float b, vec4 c) { return fma(a, vec4(b), c); }
vec4 mad(vec4 a, float b, float c) { return fma(a, vec4(b), vec4(c)); }

// c0 + c1 x + c2 x^2 + ...
vec4 polynomial(vec4 x, float c0, float c1, float c2) { return mad(x, mad(x, c2, c1), c0); }

vec4 polynomial(vec4 x, float c0, float c1, float c2, vec4 rest) {
    return mad(x, mad(x, mad(x, rest, c2), c1), c0);
}

// The first 12 bits, so that a product of two such values is exact.
vec4 leading_bits(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

// The whole number nearest to x * factor, which must be below 2^22 in size. Adding a large number
// rounds it, and leaves it in the low bits; GPUs' own roundings and conversions are slower.
vec4 nearest_whole(vec4 x, float factor, out ivec4 whole) {
    const float LARGE = 12582912.0;
    precise vec4 shifted = mad(x, factor, LARGE), rounded = shifted - LARGE;
    whole = floatBitsToInt(shifted) - floatBitsToInt(LARGE);
    return rounded;
}

#endif
