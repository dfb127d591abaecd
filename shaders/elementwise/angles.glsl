// The tangent, the inverse trigonometric functions, and the hypotenuse.
#ifndef ANGLES_GLSL
#define ANGLES_GLSL

#include "quotient.glsl"
#include "roots.glsl"
#include "trigonometry.glsl"

const float RIGHT_ANGLE = 1.5707963705062866, RIGHT_ANGLE_LOW = -4.371139e-8;
const float EXACT_ANGLE = 12000.0;  // 13 bits of quarters

// Near a pole every bit of the rest counts, so pi / 2 has four parts here.
Angle exact_angle(vec4 x) {
    ivec4 quarters;
    vec4 n = nearest_whole(x, 0.63661977, quarters), exact = mad(n, -4.837512969970703e-4, mad(n, -1.5703125, x));
    return Angle(quarters, mad(n, -2.563344e-12, mad(n, -7.549533620476723e-8, exact)));
}

vec4 tangent(vec4 x, bool rough) {
    vec4 t = abs(x);
    Angle angle = small_angle(t);
    if (!rough) angle = exact_angle(t);
    bvec4 large = greaterThan(t, vec4(EXACT_ANGLE));
    if (!rough && any(large)) {
        Angle other = large_angle(t);
        angle = Angle(mix(angle.quarters, other.quarters, large), mix(angle.rest, other.rest, large));
    }
    precise vec4 r = angle.rest, z = r * r;
    vec4 series = polynomial(z, 0.33333132, 0.13339399, 5.336499e-2, polynomial(z, 2.4585977e-2, 2.8820692e-3, 9.520286e-3));
    vec4 near = mad(r * z, rough ? polynomial(z, 0.3352249, 0.11652426, 0.094131075) : series, r);
    precise vec4 inverse = rough ? 1.0 / near : moderate_inverse(near);
    return mix(NOT_A_NUMBER, times_sign_of(mix(near, -inverse, bvec4(angle.quarters & 1)), x), is_finite(x));
}

// asin(s) as s + excess, where s is |x|; or past a half, the sine of half of acos|x|.
vec4 folded_sine(vec4 t, bvec4 far, out vec4 excess, bool rough) {
    precise vec4 z = mix(t * t, mad(t, -0.5, 0.5), far), s = mix(t, near_root(z, rough), far);
    vec4 series = polynomial(z, 0.16666754, 7.495253e-2, 4.547591e-2, mad(z, 4.2210512e-2, 2.4152815e-2));
    precise vec4 rest = s * z * (rough ? mad(z, 0.094376765, 0.16504152) : series);
    excess = rest;
    return s;
}

vec4 arc_sine(vec4 x, bool rough) {
    bvec4 far = greaterThan(abs(x), vec4(0.5));
    vec4 excess, s = folded_sine(abs(x), far, excess, rough);
    precise vec4 result = mix(s + excess, mad(s, -2.0, RIGHT_ANGLE) + mad(excess, -2.0, RIGHT_ANGLE_LOW), far);
    return mix(with_sign_of(result, x), NOT_A_NUMBER, greaterThan(abs(x), vec4(1)));
}

vec4 arc_cosine(vec4 x, bool rough) {
    bvec4 far = greaterThan(abs(x), vec4(0.5));
    vec4 excess, s = folded_sine(abs(x), far, excess, rough);
    precise vec4 angle = times_sign_of(s + excess, x);
    precise vec4 result = mix(RIGHT_ANGLE - angle, 2.0 * mix(angle, angle + RIGHT_ANGLE, has_sign(x)), far);
    return mix(result, NOT_A_NUMBER, greaterThan(abs(x), vec4(1)));
}

// The angle whose tangent is `ratio`, from 0 to 1; or where `steep`, whose cotangent is.
vec4 first_quadrant(vec4 ratio, bvec4 steep, bool rough) {
    precise vec4 z = ratio * ratio;
    vec4 series = polynomial(z, 0.10679223, -7.581154e-2, 4.356009e-2, mad(z, 2.975537e-3, -1.6585084e-2));
    series = polynomial(z, -0.33333167, 0.19994147, -0.14214285, series);
    if (rough) series = polynomial(z, -0.33220398, 0.18725908, -0.09486591, vec4(0.025240283));
    vec4 angle = mad(ratio * z, series, ratio);
    precise vec4 result = mix(angle, RIGHT_ANGLE - angle, steep);
    return result;
}

vec4 arc_tangent(vec4 x, bool rough) {
    vec4 t = abs(x);
    bvec4 steep = greaterThan(t, vec4(1));
    return with_sign_of(first_quadrant(mix(t, 1.0 / min(t, 1e30), steep), steep, rough), x);
}

vec4 arc_tangent(vec4 y, vec4 x, bool rough) {
    vec4 shorter = min(abs(x), abs(y)), longer = max(abs(x), abs(y));
    precise vec4 ratio = rough ? shorter / longer : quotient(shorter, longer);
    ratio = mix(ratio, vec4(not(is_finite(shorter))), not(is_finite(longer)));
    precise vec4 angle = first_quadrant(mix(ratio, vec4(0), equal(shorter, vec4(0))), greaterThan(abs(y), abs(x)), rough);
    precise vec4 result = mix(angle, 2.0 * RIGHT_ANGLE - angle, has_sign(x));
    return mix(with_sign_of(result, y), NOT_A_NUMBER, either(is_nan(x), is_nan(y)));
}

// Scaled by a power of two, the squares neither overflow nor vanish. Infinity outranks NaN.
vec4 hypotenuse(vec4 a, vec4 b) {
    ivec4 exponent = clamp(ivec4(max(magnitude_bits(a), magnitude_bits(b)) >> 23) - 127, -126, 126);
    precise vec4 x = a * power_of_two(-exponent), y = b * power_of_two(-exponent);
    precise vec4 result = near_root(mad(x, x, y * y), false) * power_of_two(exponent);
    bvec4 infinite = either(equal(magnitude_bits(a), uvec4(INFINITY_BITS)), equal(magnitude_bits(b), uvec4(INFINITY_BITS)));
    return mix(mix(result, NOT_A_NUMBER, either(is_nan(a), is_nan(b))), INFINITY, infinite);
}

#endif
