#version 450
// Random values of 16 bytes at a time, and the generator's next state.
#include "grid.glsl"
#include "kernels_codes.glsl"
#include "vector.glsl"
#include "stream.glsl"
#ifndef DOUBLES
#include "../elementwise/roots.glsl"
#include "../elementwise/trigonometry.glsl"
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 16;
layout(constant_id = 1) const uint LAW = LAW_UNIFORM;
layout(constant_id = 2) const uint RUN = 1;  // vectors for each invocation, which share the rounds' keys

layout(binding = 0) readonly buffer State { uvec4 present_state[]; };
layout(binding = 1) writeonly buffer Result { Vector result[]; };
layout(binding = 2) writeonly buffer Next { uvec4 next_state[]; };

layout(push_constant) uniform Push {
    uint vectors;
    uint kept;      // the bits of a word that are used; of a 64-bit integer, of its high word
    uint rejected;  // 2^32 modulo the number of choices
    uint lowest;
    uvec2 largest;  // of the integers, less the lowest
};

#ifdef DOUBLES
uvec4 uniforms() {
    uvec4 words = random_words(0u);
    return uvec4(bits_of(fraction_of(words.xy)), bits_of(fraction_of(words.zw)));
}

uvec4 normals() {
    double second, first = normal_pair(random_words(0u), second);
    return uvec4(bits_of(first), bits_of(second));
}
#else
uvec4 uniforms() {
    precise vec4 values = vec4(ivec4((random_words(0u) & kept) >> 8)) * (1.0 / 16777216.0);
    return floatBitsToUint(values);
}

// Box and Muller's method: each pair of words is a radius and an angle.
uvec4 normals() {
    uvec4 words = random_words(0u);
    precise vec4 share = mad(vec4(ivec4(words.xxzz >> 1)), 1.0 / 2147483648.0, 1.0 / 4294967296.0);
    ivec4 turns = ivec4(words.yyww);
    precise vec4 rest = vec4(turns << 2) * (1.5707963267948966 / 4294967296.0);
    Angle angle = Angle(((turns + (1 << 29)) >> 30) + ivec4(1, 0, 1, 0), rest);
    return floatBitsToUint(sqrt(-2.0 * logarithm(share)) * sine_of(angle, false));
}
#endif

// Lemire's method: the high word of a product, unless its low word shows that it is one too many.
uvec4 integers() {
    uvec4 found = uvec4(0), missing = uvec4(1);
    for (uint attempt = 0u; missing != uvec4(0); attempt++) {
        uvec4 words = random_words(attempt), high, low;
        umulExtended(words, uvec4(largest.x + 1u), high, low);
        found = mix(found, largest.x == ~0u ? words : high, bvec4(missing));
        missing &= uvec4(lessThan(low, uvec4(rejected)));
    }
    return found + lowest;
}

// Two of 64 bits. Each is drawn again while it is too large.
uvec4 long_integers() {
    uvec4 found = uvec4(0);
    bvec2 missing = bvec2(true);
    for (uint attempt = 0u; any(missing); attempt++) {
        found = mix(found, random_words(attempt) & uvec2(~0u, kept).xyxy, missing.xxyy);
        bvec2 ties = equal(found.yw, largest.yy);
        missing = mix(greaterThan(found.yw, largest.yy), greaterThan(found.xz, largest.xx), ties);
    }
    return found;
}

uvec4 drawn() {
    if (LAW == LAW_INTEGER) return integers();
    if (LAW == LAW_LONG_INTEGER) return long_integers();
    return LAW == LAW_NORMAL ? normals() : uniforms();
}

void main() {
    uvec4 following = start_draw(present_state[0]);
    uint first = flat_workgroup() * RUN * WORKGROUP + gl_LocalInvocationID.x;
    if (first == 0u) next_state[0] = following;
    [[unroll]] for (uint i = 0u; i < RUN; i++) {
        vector = first + i * WORKGROUP;
        uvec4 words = drawn();
        if (vector < vectors) result[vector] = to_vector(words);
    }
}
