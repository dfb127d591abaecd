#version 450
// Resizes an image. The host has worked out where each output row and column samples, so no
// result depends on the device's division.
#extension GL_EXT_control_flow_attributes : require
#include "image.glsl"

layout(constant_id = 4) const uint BLEND = BLEND_NEAREST;
// With 2 or 3 channels, as in RGB, a lane is a whole pixel, and `result` has one channel.
layout(constant_id = 5) const uint TOGETHER = 1;

// Per output row, then per output column: the two inputs, and the second one's weight.
layout(binding = 2) readonly buffer Samples { uvec4 samples[]; };

layout(push_constant) uniform Push {
    Image result;
    uint source_height;
    uint source_width;
};

struct Taps {
    uvec4 first;
    uvec4 second;
    uvec4 weight;
};

Taps taps_of(uvec4 at) {
    uvec4 a = samples[at.x], b = samples[at.y], c = samples[at.z], d = samples[at.w];
    return Taps(uvec4(a.x, b.x, c.x, d.x), uvec4(a.y, b.y, c.y, d.y), uvec4(a.z, b.z, c.z, d.z));
}

// A weight of 0 takes `a` alone, or an infinity in `b` would make NaN.
vec4 interpolate(vec4 a, vec4 b, vec4 weight) {
    precise vec4 blend = a * (1.0 - weight) + b * weight;
    return mix(blend, a, equal(weight, vec4(0.0)));
}

// The corners are top left, bottom left, top right and bottom right.
uvec4 blend_floats(uvec4 corners[4], vec4 down, vec4 across) {
    vec4 a = to_float(corners[0], TYPE), b = to_float(corners[1], TYPE);
    vec4 c = to_float(corners[2], TYPE), d = to_float(corners[3], TYPE);
    if (IS_FLOAT(TYPE)) {
        vec4 left = interpolate(a, b, down), right = interpolate(c, d, down);
        return from_float(interpolate(left, right, across), TYPE);
    }
    // LiteRT's order of operations, none of them fused.
    precise vec4 up = 1.0 - down, back = 1.0 - across;
    precise vec4 sum = a * up * back + b * down * back + c * up * across + d * down * across + 0.5;
    return uvec4(ivec4(floor(sum)));
}

// Weights have 10 bits. The sum of int16 products needs 36, so its low 10 go separately.
uvec4 blend_fixed(uvec4 corners[4], ivec4 down, ivec4 across) {
    ivec4 up = 1024 - down, back = 1024 - across;
    ivec4 left = ivec4(corners[0]) * up + ivec4(corners[1]) * down;
    ivec4 right = ivec4(corners[2]) * up + ivec4(corners[3]) * down;
    ivec4 high = (left >> 10) * back + (right >> 10) * across;
    ivec4 low = (left & 1023) * back + (right & 1023) * across;
    ivec4 sign = (high + (low >> 10)) >> 31;  // ties go away from zero
    return uvec4((high + ((low + sign) >> 10) + 512) >> 10);
}

uvec4 resized(uvec4 corners_at[4], Taps y, Taps x, uvec4 channel) {
    uvec4 corners[4];
    [[unroll]] for (uint i = 0u; i < (BLEND == BLEND_NEAREST ? 1u : 4u); i++) {
        corners[i] = load_lanes(corners_at[i] + channel, TYPE);
    }
    if (BLEND == BLEND_NEAREST) return corners[0];
    if (BLEND == BLEND_FIXED) return blend_fixed(corners, ivec4(y.weight), ivec4(x.weight));
    return blend_floats(corners, uintBitsToFloat(y.weight), uintBitsToFloat(x.weight));
}

void main() {
    uint quad = flat_invocation();
    if (4u * quad >= result.size) return;
    Pixels at = pixels_of(quad, result);
    Taps y = taps_of(at.y), x = taps_of(at.x + result.height.value);
    uint channels = TOGETHER * result.channels.value;
    uvec4 upper = (at.image * source_height + y.first) * source_width;
    uvec4 lower = (at.image * source_height + y.second) * source_width;
    uvec4 corners_at[4] = {
        (upper + x.first) * channels, (lower + x.first) * channels,
        (upper + x.second) * channels, (lower + x.second) * channels,
    };
    uvec4 planes[3];  // no loop: SwiftShader forgets `precise` in what it unrolls
    planes[0] = resized(corners_at, y, x, at.channel);
    if (TOGETHER > 1u) planes[1] = resized(corners_at, y, x, at.channel + 1u);
    if (TOGETHER > 2u) planes[2] = resized(corners_at, y, x, at.channel + 2u);
    [[unroll]] for (uint part = 0u; part < TOGETHER; part++) {
        uvec4 lanes;
        [[unroll]] for (uint i = 0u; i < 4u; i++) {
            lanes[i] = planes[(4u * part + i) % TOGETHER][(4u * part + i) / TOGETHER];
        }
        if (4u * (quad * TOGETHER + part) < result.size * TOGETHER) store_quad(quad * TOGETHER + part, lanes, TYPE);
    }
}
