// Sine and cosine of any float. The built-ins promise only 11 bits, and only up to pi.
#ifndef TRIGONOMETRY_GLSL
#define TRIGONOMETRY_GLSL

#include "nan.glsl"
#include "polynomial.glsl"
#include "types.glsl"

// quarters * pi / 2 + rest, modulo a turn, with |rest| about pi / 4 at most.
struct Angle {
    ivec4 quarters;
    vec4 rest;
};

const float SMALL_ANGLE = 65536.0;  // 16 bits of quarters

// pi / 2 is taken off in parts. The first two have 8 bits, so their products are exact.
Angle small_angle(vec4 x) {
    ivec4 quarters;
    vec4 n = nearest_whole(x, 0.63661977, quarters);
    return Angle(quarters, mad(n, -1.2675908e-6, mad(n, -4.825592041015625e-4, mad(n, -1.5703125, x))));
}

// x / (2 pi) in fixed point, for a positive x. The bits that give whole turns are never multiplied.
Angle large_angle(vec4 x) {
    // 64 bits of 1 / (2 pi), from 16 places before the point, then from 8, and so on.
    const uvec2 BITS[16] = uvec2[](
        uvec2(0x000028beu, 0x60db9391u), uvec2(0x0028be60u, 0xdb939105u),
        uvec2(0x28be60dbu, 0x9391054au), uvec2(0xbe60db93u, 0x91054a7fu),
        uvec2(0x60db9391u, 0x054a7f09u), uvec2(0xdb939105u, 0x4a7f09d5u),
        uvec2(0x9391054au, 0x7f09d5f4u), uvec2(0x91054a7fu, 0x09d5f47du),
        uvec2(0x054a7f09u, 0xd5f47d4du), uvec2(0x4a7f09d5u, 0xf47d4d37u),
        uvec2(0x7f09d5f4u, 0x7d4d3770u), uvec2(0x09d5f47du, 0x4d377036u),
        uvec2(0xd5f47d4du, 0x377036d8u), uvec2(0xf47d4d37u, 0x7036d8a5u),
        uvec2(0x7d4d3770u, 0x36d8a566u), uvec2(0x4d377036u, 0xd8a5664fu));
    uvec4 bits = floatBitsToUint(x), offset = (bits >> 23) - 134u, at = offset >> 3 & 15u;
    uvec4 mantissa = (bits & 0x7fffffu | 0x800000u) << (offset & 7u), carried, unused;
    uvec2 a = BITS[at.x], b = BITS[at.y], c = BITS[at.z], d = BITS[at.w];
    umulExtended(mantissa, uvec4(a.y, b.y, c.y, d.y), carried, unused);
    ivec4 turns = ivec4(mantissa * uvec4(a.x, b.x, c.x, d.x) + carried);
    precise vec4 rest = vec4(turns << 2) * (1.5707963267948966 / 4294967296.0);
    return Angle((turns + (1 << 29)) >> 30, rest);
}

vec4 sine_of(Angle angle, bool rough) {
    precise vec4 r = angle.rest, z = r * r;
    vec4 odd = rough ? mad(z, 8.163e-3, -0.1666339) : polynomial(z, -0.16666664, 8.332723e-3, -1.9582524e-4);
    vec4 even = rough ? vec4(-1.3736e-3) : mad(z, 2.4542564e-5, -1.3888278e-3);
    precise vec4 sine = mad(r * z, odd, r), cosine = polynomial(z, 1.0, -0.5, 4.1666664e-2, even);
    uvec4 quadrant = uvec4(angle.quarters);
    uvec4 bits = floatBitsToUint(mix(sine, cosine, bvec4(quadrant & 1u)));
    return uintBitsToFloat(bits ^ (quadrant << 30 & SIGN_BIT));
}

// sin(x + quarters * pi / 2), for a finite x that is not negative, and that came from `type`.
vec4 shifted_sine(vec4 x, int quarters, uint type) {
    Angle angle = small_angle(x);
    bvec4 large = greaterThan(x, vec4(SMALL_ANGLE));
    if ((BYTES_OF(type) == 4u || type == TYPE_BFLOAT16) && any(large)) {
        Angle other = large_angle(x);
        angle = Angle(mix(angle.quarters, other.quarters, large), mix(angle.rest, other.rest, large));
    }
    angle.quarters += quarters;
    return sine_of(angle, type == TYPE_FLOAT16);
}

vec4 times_sign_of(vec4 x, vec4 source) {
    return uintBitsToFloat(floatBitsToUint(x) ^ (floatBitsToUint(source) & SIGN_BIT));
}

#endif
