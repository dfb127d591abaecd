// What users include as <vkops.glsl>. The vk_ names are public and stable: see docs/kernels.md.
// All else that this includes is renamed on the way, so it cannot clash with a user's names.
#include "exact_division.glsl"
#include "fixed_point.glsl"
#include "types.glsl"

ivec4 vk_unpack_int8(uint word) { return ivec4(unpack_lanes(uvec4(word), TYPE_INT8)); }
uvec4 vk_unpack_uint8(uint word) { return unpack_lanes(uvec4(word), TYPE_UINT8); }
ivec2 vk_unpack_int16(uint word) { return ivec2(unpack_lanes(uvec4(word), TYPE_INT16).xy); }
uvec2 vk_unpack_uint16(uint word) { return unpack_lanes(uvec4(word), TYPE_UINT16).xy; }
vec2 vk_unpack_float16(uint word) { return from_half(vk_unpack_uint16(word).xyxy).xy; }

uint vk_pack_int8(ivec4 values) { return pack_bytes(uvec4(values)); }
uint vk_pack_uint8(uvec4 values) { return pack_bytes(values); }
uint vk_pack_int16(ivec2 values) { return pack_shorts(uvec4(values.xyxy)).x; }
uint vk_pack_uint16(uvec2 values) { return pack_shorts(values.xyxy).x; }
uint vk_pack_float16(vec2 values) { return pack_shorts(to_half(values.xyxy)).x; }

ivec4 vk_rescale(ivec4 x, ivec4 multiplier, ivec4 shift) { return rescale(x, multiplier, shift); }
int vk_rescale(int x, int multiplier, int shift) { return rescale(ivec4(x), multiplier, shift).x; }

vec4 vk_divide(vec4 a, vec4 b) {
    bvec4 huge = either(not(is_finite(a)), is_zero(b)), tiny = either(not(is_finite(b)), is_zero(a));
    vec4 size = mix(mix(exact_quotient(a, b), INFINITY, huge), vec4(0), tiny);
    vec4 signed = with_sign_of(size, uintBitsToFloat(floatBitsToUint(a) ^ floatBitsToUint(b)));
    return mix(signed, NOT_A_NUMBER, either(both(huge, tiny), either(is_nan(a), is_nan(b))));
}

float vk_divide(float a, float b) { return vk_divide(vec4(a), vec4(b)).x; }
