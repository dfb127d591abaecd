// Floating point with a 32-bit mantissa, in integers: for quantized results that LiteRT's formulas
// do not give, and that must still be the same on every device.
#ifndef SOFT_FLOAT_GLSL
#define SOFT_FLOAT_GLSL

#include "wide.glsl"

// A magnitude, mantissa * 2^exponent. The mantissa is 0 or has its top bit set.
struct SoftFloat {
    uvec4 mantissa;
    ivec4 exponent;
};

// `size` is read as unsigned.
SoftFloat soft_float(Wide size, ivec4 exponent) {
    bvec4 small = equal(size.high, ivec4(0));
    uvec4 high = mix(uvec4(size.high), size.low, small), low = mix(size.low, uvec4(0), small);
    ivec4 shift = 31 - findMSB(high | 1u);
    uvec4 mantissa = (high << shift) | (low >> 1 >> (31 - shift));
    return SoftFloat(mantissa, exponent + 32 * ivec4(not(small)) - shift);
}

SoftFloat product(SoftFloat a, SoftFloat b) {
    Wide whole = product(widened(a.mantissa, false), widened(b.mantissa, false));
    return soft_float(whole, a.exponent + b.exponent);
}

// The nearest integer; or, past 2^23, one that is at least that large.
ivec4 rounded(SoftFloat x) {
    ivec4 halves = ivec4(x.mantissa >> clamp(-x.exponent - 1, 7, 31));
    return mix((halves + 1) >> 1, ivec4(0), lessThan(x.exponent, ivec4(-32)));
}

#endif
