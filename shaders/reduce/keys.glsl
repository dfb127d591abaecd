// Keys: uints that order as the elements do, or in reverse if `flip` is all ones. NaN is the
// largest key either way, so one unsigned max serves every dtype and both directions.
#ifndef KEYS_GLSL
#define KEYS_GLSL

#include "nan.glsl"
#include "quads.glsl"

const uint FLOAT_SHIFT = BYTES_OF(TYPE) == 2u ? 16u : 0u;
const uint INFINITE = TYPE == TYPE_FLOAT16 ? 0x7c000000u : INFINITY_BITS;

uvec4 float_magnitude(uvec4 lanes) { return (lanes << FLOAT_SHIFT) & ~SIGN_BIT; }

uvec4 to_key(uvec4 lanes, uint flip) {
    if (!IS_FLOAT(TYPE)) return lanes ^ (IS_SIGNED(TYPE) ? flip ^ SIGN_BIT : flip);
    uvec4 bits = lanes << FLOAT_SHIFT;
    uvec4 key = bits ^ (uvec4(ivec4(bits) >> 31) | SIGN_BIT) ^ flip;
    return mix(key, uvec4(~0u), greaterThan(float_magnitude(lanes), uvec4(INFINITE)));
}

// The same order, but for -0, which ties with 0. It cannot be turned back.
uvec4 to_tying_key(uvec4 lanes, uint flip) {
    if (!IS_FLOAT(TYPE)) return to_key(lanes, flip);
    ivec4 size = ivec4(float_magnitude(lanes)), sign = ivec4(lanes << FLOAT_SHIFT) >> 31;
    return mix(uvec4((size ^ sign) - sign) ^ (flip ^ SIGN_BIT), uvec4(~0u), greaterThan(size, ivec4(INFINITE)));
}

uvec4 from_key(uvec4 key, uint flip) {
    if (!IS_FLOAT(TYPE)) return to_key(key, flip);
    key ^= flip;
    return (key ^ (uvec4(ivec4(~key) >> 31) | SIGN_BIT)) >> FLOAT_SHIFT;
}

#endif
