// float16 without the float16 feature. A half is the low 16 bits of a uint.
#ifndef HALF_GLSL
#define HALF_GLSL

float from_half(uint bits) { return unpackHalf2x16(bits).x; }

vec4 from_half(uvec4 bits) {
    return vec4(from_half(bits.x), from_half(bits.y), from_half(bits.z), from_half(bits.w));
}

// Rounds to nearest even. packHalf2x16 will not do: SwiftShader overflows to NaN, and NVIDIA
// drops the rounding when the result is unpacked again.
uvec4 to_half(vec4 value) {
    const uint SMALLEST_NORMAL = 0x38800000u, INFINITY = 0x7f800000u, REBIAS = 0x38000000u;
    uvec4 bits = floatBitsToUint(value);
    uvec4 magnitude = bits & 0x7fffffffu;
    uvec4 normal = min((magnitude - REBIAS + 0xfffu + ((magnitude >> 13) & 1u)) >> 13, 0x7c00u);
    // Beside 0.5, float32's last place is worth 2^-24: a subnormal half's last place.
    precise vec4 aligned = uintBitsToFloat(magnitude) + 0.5;
    uvec4 subnormal = floatBitsToUint(aligned) - floatBitsToUint(0.5);
    uvec4 result = mix(normal, subnormal, lessThan(magnitude, uvec4(SMALLEST_NORMAL)));
    result = mix(result, uvec4(0x7e00u), greaterThan(magnitude, uvec4(INFINITY)));
    return result | ((bits >> 16) & 0x8000u);
}

uint to_half(float value) { return to_half(vec4(value)).x; }

#endif
