// Peaks and totals of floats over a team: see team.glsl.
#include "team.glsl"

uvec4 combine(uvec4 a, uvec4 b, uint peaks) {
    vec4 x = uintBitsToFloat(a), y = uintBitsToFloat(b);
    return floatBitsToUint(peaks != 0u ? max(x, y) : x + y);
}

vec4 total_of(vec4 own, uint size, uint stride) { return uintBitsToFloat(over_team(floatBitsToUint(own), size, stride, 0u)); }

float peak_of(float own, uint size, uint stride) { return uintBitsToFloat(over_team(uvec4(floatBitsToUint(own)), size, stride, 1u).x); }
