// NaN and infinity as NumPy treats them. Tests that go by bits cannot be optimized away,
// and GLSL's own min, max and clamp are undefined for NaN.
#ifndef NAN_GLSL
#define NAN_GLSL

layout(constant_id = 41) const bool KEEPS_NAN = false;  // set where the runtime can ask for that

const uint SIGN_BIT = 0x80000000u, INFINITY_BITS = 0x7f800000u, NAN_BITS = 0x7fc00000u;
#define NOT_A_NUMBER uintBitsToFloat(uvec4(NAN_BITS))
#define INFINITY uintBitsToFloat(uvec4(INFINITY_BITS))

uvec4 magnitude_bits(vec4 x) { return floatBitsToUint(x) & ~SIGN_BIT; }
bvec4 is_nan(vec4 x) {
    return KEEPS_NAN ? isnan(x) : greaterThan(magnitude_bits(x), uvec4(INFINITY_BITS));
}
bvec4 is_finite(vec4 x) { return lessThan(magnitude_bits(x), uvec4(INFINITY_BITS)); }
bvec4 is_zero(vec4 x) { return equal(magnitude_bits(x), uvec4(0)); }
bvec4 has_sign(vec4 x) { return lessThan(floatBitsToInt(x), ivec4(0)); }

vec4 with_sign_of(vec4 x, vec4 source) {
    return uintBitsToFloat(magnitude_bits(x) | (floatBitsToUint(source) & SIGN_BIT));
}

// GLSL's && and || take no vectors.
bvec4 both(bvec4 a, bvec4 b) { return mix(bvec4(false), b, a); }
bvec4 either(bvec4 a, bvec4 b) { return mix(b, bvec4(true), a); }

vec4 maximum(vec4 a, vec4 b) { return mix(b, a, either(greaterThan(a, b), is_nan(a))); }
vec4 minimum(vec4 a, vec4 b) { return mix(b, a, either(lessThan(a, b), is_nan(a))); }

// A fused activation: NaN stays NaN.
vec4 clip(vec4 x, float low, float high) { return minimum(maximum(x, vec4(low)), vec4(high)); }

#endif
