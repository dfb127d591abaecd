// float16 without the float16 feature. A half is the low 16 bits of a uint.
#ifndef HALF_GLSL
#define HALF_GLSL

// Set by the runtime where it turns packHalf2x16 and its inverse into IEEE's conversions. As they
// are, the one may truncate, overflow to NaN or be optimized away, and the other flush subnormals.
layout(constant_id = 40) const bool EXACT_HALVES = false;
layout(constant_id = 43) const bool UNPACKS_SUBNORMALS = false;  // as software drivers do anyway

vec4 from_half(uvec4 bits) {
    vec4 value = vec4(unpackHalf2x16(bits.x).x, unpackHalf2x16(bits.y).x,
                      unpackHalf2x16(bits.z).x, unpackHalf2x16(bits.w).x);
    if (EXACT_HALVES || UNPACKS_SUBNORMALS) return value;
    // Beside 0.5, float32's last place is worth 2^-24: a subnormal half's last place.
    precise vec4 size = uintBitsToFloat(floatBitsToUint(0.5) | bits & 0x3ffu) - 0.5;
    vec4 subnormal = uintBitsToFloat(floatBitsToUint(size) | (bits & 0x8000u) << 16);
    return mix(subnormal, value, bvec4(bits & 0x7c00u));
}

// Rounds to nearest even.
uvec4 to_half(vec4 value) {
    if (EXACT_HALVES) {
        uvec2 pairs = uvec2(packHalf2x16(value.xy), packHalf2x16(value.zw));
        return pairs.xxyy >> uvec4(0, 16, 0, 16) & 0xffffu;
    }
    const uint SMALLEST_NORMAL = 0x38800000u, INFINITE = 0x7f800000u, REBIAS = 0x38000000u;
    uvec4 bits = floatBitsToUint(value);
    uvec4 magnitude = bits & 0x7fffffffu;
    uvec4 normal = min((magnitude - REBIAS + 0xfffu + ((magnitude >> 13) & 1u)) >> 13, 0x7c00u);
    precise vec4 aligned = uintBitsToFloat(magnitude) + 0.5;
    uvec4 subnormal = floatBitsToUint(aligned) - floatBitsToUint(0.5);
    uvec4 result = mix(normal, subnormal, lessThan(magnitude, uvec4(SMALLEST_NORMAL)));
    result = mix(result, uvec4(0x7e00u), greaterThan(magnitude, uvec4(INFINITE)));
    return result | ((bits >> 16) & 0x8000u);
}

#endif
