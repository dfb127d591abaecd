// Elements of any dtype, packed in 32-bit words. Unpacked, an element is a "lane": a uint that
// holds an integer extended to 32 bits, a float32's bits, or a half. Pass `type` as a
// specialization constant, and the driver folds these functions down to one case. A 64-bit element
// is two lanes, which are not for these functions: see long.glsl.
#ifndef TYPES_GLSL
#define TYPES_GLSL

#include "dtype_codes.glsl"  // from the table in vkops/_dtypes.py
#include "half.glsl"

// The lanes whose elements are the low bits of `bits`. For integers, this wraps.
uvec4 extend(uvec4 bits, uint type) {
    uint spare = 32u - 8u * BYTES_OF(type);
    return IS_SIGNED(type) ? uvec4(ivec4(bits << spare) >> spare) : bits & (~0u >> spare);
}

// Which word holds element `index`, and that element's lane once the word is loaded.
uint word_of(uint index, uint type) { return index / (4u / BYTES_OF(type)); }

uint lane_of(uint word, uint index, uint type) {
    return extend(uvec4(word >> ((index * 8u * BYTES_OF(type)) & 31u)), type).x;
}

// A 64-bit index, saturated to 32 bits.
uint narrowed_index(uint low, uint high, uint type) {
    if (!IS_SIGNED(type)) return high == 0u ? low : ~0u;
    return int(high) == int(low) >> 31 ? low : 0x7fffffffu + (high >> 31);
}

// Four elements from the first 1, 2 or 4 of `words`, and back.
uvec4 unpack_lanes(uvec4 words, uint type) {
    if (BYTES_OF(type) == 1u) return extend(words.xxxx >> uvec4(0, 8, 16, 24), type);
    if (BYTES_OF(type) == 2u) return extend(words.xxyy >> uvec4(0, 16, 0, 16), type);
    return words;
}

uint pack_bytes(uvec4 lanes) {
    uint word = bitfieldInsert(lanes.x, lanes.y, 8, 8);
    return bitfieldInsert(bitfieldInsert(word, lanes.z, 16, 8), lanes.w, 24, 8);
}

uvec2 pack_shorts(uvec4 lanes) { return (lanes.xz & 0xffffu) | (lanes.yw << 16); }

vec4 to_float(uvec4 lanes, uint type) {
    if (type == TYPE_FLOAT32) return uintBitsToFloat(lanes);
    if (type == TYPE_FLOAT16) return from_half(lanes);
    if (type == TYPE_BFLOAT16) return uintBitsToFloat(lanes << 16);
    if (type != TYPE_UINT32) return vec4(ivec4(lanes));
    // SwiftShader rounds a uint past 2^31 twice. Each half converts exactly.
    precise vec4 value = vec4(ivec4(lanes >> 16)) * 65536.0 + vec4(ivec4(lanes & 0xffffu));
    return value;
}

// Rounds to nearest even. A NaN is made quiet, so that it stays one.
uvec4 to_bfloat(vec4 value) {
    uvec4 bits = floatBitsToUint(value), rounded = bits + 0x7fffu + (bits >> 16 & 1u);
    return mix(rounded, bits | 0x400000u, greaterThan(bits << 1, uvec4(0xff000000u))) >> 16;
}

// For the float types.
uvec4 from_float(vec4 value, uint type) {
    if (type == TYPE_BFLOAT16) return to_bfloat(value);
    return type == TYPE_FLOAT16 ? to_half(value) : floatBitsToUint(value);
}

#endif
