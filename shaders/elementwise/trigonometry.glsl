// Sine and cosine of any float. The built-ins promise only 11 bits, and only up to pi.
#ifndef TRIGONOMETRY_GLSL
#define TRIGONOMETRY_GLSL

#include "exact_division.glsl"
#include "wide.glsl"

// quarters * pi / 2 + rest, modulo a turn, with |rest| about pi / 4 at most.
struct Angle {
    ivec4 quarters;
    vec4 rest;
};

const float SMALL_ANGLE = 12000.0;  // 13 bits of quarters

// pi / 2 is taken off in parts of 11 bits, whose products with the quarters are exact.
Angle small_angle(vec4 x) {
    precise vec4 n = roundEven(min(x, SMALL_ANGLE) * 0.63661977);
    precise vec4 rest = (x - n * 1.5703125) - n * 4.837512969970703e-4;
    rest = (rest - n * 7.549533620476723e-8) - n * 2.5633440682570896e-12;
    return Angle(ivec4(n), rest);
}

// The 32 bits of 1 / (2 pi) that start `offset` - 32 places after the point.
uvec4 turn_bits(ivec4 offset) {
    const uint WORDS[7] = uint[](0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
    ivec4 at = offset >> 5, shift = offset & 31;
    uvec4 high = uvec4(WORDS[at.x], WORDS[at.y], WORDS[at.z], WORDS[at.w]);
    uvec4 low = uvec4(WORDS[at.x + 1], WORDS[at.y + 1], WORDS[at.z + 1], WORDS[at.w + 1]);
    return (high << shift) | (low >> 1 >> (31 - shift));
}

// x / (2 pi) in fixed point. The bits that would give whole turns are never multiplied.
Angle large_angle(vec4 x) {
    Unpacked parts = unpacked(x);
    ivec4 offset = max(parts.exponent - 150 + 32, 0);
    Wide per_unit = Wide(ivec4(turn_bits(offset)), turn_bits(offset + 32));
    Wide turns = product(widened(uvec4(parts.mantissa), false), per_unit);
    precise vec4 fraction = vec4(turns.high << 2) + vec4(turns.low) / 1073741824.0;
    precise vec4 rest = fraction * (1.5707963267948966 / 4294967296.0);
    return Angle((turns.high + (1 << 29)) >> 30, rest);
}

// sin(|x| + quarters * pi / 2).
vec4 shifted_sine(vec4 x, int quarters) {
    Angle angle = small_angle(abs(x));
    bvec4 large = greaterThan(abs(x), vec4(SMALL_ANGLE));
    if (any(large)) {
        Angle other = large_angle(x);
        angle = Angle(mix(angle.quarters, other.quarters, large), mix(angle.rest, other.rest, large));
    }
    precise vec4 r = angle.rest, z = r * r;
    precise vec4 sine = r + r * z * (-0.16666664 + z * (8.332723e-3 + z * -1.9582524e-4));
    precise vec4 cosine = 1.0 + z * (-0.5 + z * (4.1666664e-2 + z * (-1.3888278e-3 + z * 2.4542564e-5)));
    uvec4 quadrant = uvec4(angle.quarters + quarters);
    uvec4 bits = floatBitsToUint(mix(sine, cosine, bvec4(quadrant & 1u))) ^ (quadrant >> 1 << 31);
    return mix(NOT_A_NUMBER, uintBitsToFloat(bits), is_finite(x));
}

vec4 sine(vec4 x) {
    return uintBitsToFloat(floatBitsToUint(shifted_sine(x, 0)) ^ (floatBitsToUint(x) & SIGN_BIT));
}

vec4 cosine(vec4 x) { return shifted_sine(x, 1); }

#endif
