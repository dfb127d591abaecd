// Functions from float16 to float16. With 11 bits to get right, GPUs' own approximations do, within
// the errors that Vulkan allows them. What they give for NaN is junk. Those that hold over
// float32's whole range serve bfloat16 too.
#ifndef HALF_FUNCTIONS_GLSL
#define HALF_FUNCTIONS_GLSL

#include "exponential.glsl"
#include "roots.glsl"

vec4 half_exponential(vec4 x) {
    precise vec4 power = clamp(x, -100.0, 100.0) * LOG2_E;
    return exp2(power);
}

vec4 half_logarithm(vec4 x) {
    precise vec4 result = log2(x) * LN2;
    return at_ends(x, mix(result, vec4(0), equal(x, vec4(1))), -INFINITY, x);
}

// Correctly rounded, as the square of the tie between two halves is exact.
vec4 half_square_root(vec4 x) {
    uvec4 tie = floatBitsToUint(sqrt(x)) & ~0x1fffu | 0x1000u;
    precise vec4 square = uintBitsToFloat(tie) * uintBitsToFloat(tie);
    return at_ends(x, uintBitsToFloat(mix(tie - 1u, tie + 1u, greaterThan(x, square))), x, x);
}

vec4 half_inverse_root(vec4 x) { return at_ends(x, inversesqrt(x), with_sign_of(INFINITY, x), vec4(0)); }

vec4 half_sigmoid(vec4 x) {
    precise vec4 result = 1.0 / (1.0 + half_exponential(-x));
    return result;
}

vec4 half_sigmoid_weighted(vec4 x) {
    precise vec4 bounded = max(x, -30.0), result = bounded / (1.0 + exp2(min(bounded, 30.0) * -LOG2_E));
    return result;
}

vec4 half_tangent(vec4 x) {
    precise vec4 t = abs(x), near = mad(t * t, t * (-1.0 / 3.0), t);
    vec4 far = mad(half_sigmoid(t + t), 2.0, -1.0);
    return with_sign_of(mix(far, near, lessThan(t, vec4(0.0625))), x);
}

vec4 half_gelu(vec4 x) {
    vec4 t = min(abs(x), 6.0), log_tail = mad(t, 4.0704354e-8, -1.1057789e-6);  // of Phi(-t)
    log_tail = mad(t, mad(t, log_tail, 1.06364596e-5), -1.390597e-5);
    log_tail = polynomial(t, -5.334373e-2, 7.96614e-3, -6.656504e-4, log_tail);
    log_tail = polynomial(t, -0.9999978, -1.1511773, -0.45881107, log_tail);
    return with_sign_of(mad(-t, exp2(log_tail), max(x, 0.0)), x);
}

vec4 half_approximate_gelu(vec4 x) {
    precise vec4 bounded = max(x, -12.0), inner = bounded * mad(bounded * bounded, 7.1354814e-2, 1.5957692);
    precise vec4 result = bounded * half_sigmoid(inner);
    return result;
}

#endif
