// expm1, and the hyperbolic functions and their inverses.
#ifndef HYPERBOLIC_GLSL
#define HYPERBOLIC_GLSL

#include "half_functions.glsl"
#include "logarithms.glsl"

vec4 exponential_less_one(vec4 x, bool rough) {
    if (rough) {
        precise vec4 near = x * polynomial(x, 1.0, 0.5, 1.0 / 6.0), far = half_exponential(x) - 1.0;
        return mix(far, near, lessThan(abs(x), vec4(0.03125)));
    }
    Growth g = growth(clamp(x, -20.0, 89.0));
    vec4 scale = power_of_two(min(g.exponent, 127));
    precise vec4 result = mad(scale, g.excess, scale - 1.0) * power_of_two(max(g.exponent - 127, 0));
    return with_sign_of(result, x);
}

// (e^t + sign * e^-t) / 2 for t from 1 on. Halved first, it overflows no sooner than it must.
vec4 half_of_exponentials(vec4 t, float sign, bool rough) {
    Growth g = growth(clamp(t, 1.0, 100.0));
    precise vec4 large = rough ? exp2(mad(min(t, 20.0), LOG2_E, -1.0)) : times_power_of_two(1.0 + g.excess, g.exponent - 1);
    precise vec4 result = large + 0.25 * sign / min(large, 1e30);
    return result;
}

vec4 hyperbolic_sine(vec4 x, bool rough) {
    precise vec4 t = abs(x), z = t * t;
    vec4 near = mad(t * z, polynomial(z, 0.16666718, 8.330223e-3, 2.0376634e-4), t);
    return with_sign_of(mix(half_of_exponentials(t, -1.0, rough), near, lessThan(t, vec4(1))), x);
}

vec4 hyperbolic_cosine(vec4 x, bool rough) {
    precise vec4 t = abs(x), z = t * t;
    vec4 near = polynomial(z, 1.0, 0.49999997, 4.166693e-2, mad(z, 2.5559633e-5, 1.3881774e-3));
    return mix(half_of_exponentials(t, 1.0, rough), near, lessThan(t, vec4(1)));
}

const float HUGE_SIDE = 1e9;  // past it, both inverses are ln(2x), and squares would overflow

vec4 area_sine(vec4 x, bool rough) {
    precise vec4 t = abs(x), z = t * t, excess = t + z / (1.0 + sqrt(1.0 + z));
    bvec4 huge = rough ? bvec4(false) : greaterThan(t, vec4(HUGE_SIDE));
    return with_sign_of(mix(t, plain_log1p(mix(excess, t, huge), vec4(huge), rough), is_finite(x)), x);
}

vec4 area_cosine(vec4 x, bool rough) {
    precise vec4 t = x - 1.0, excess = t + near_root(t * (x + 1.0), rough);
    bvec4 huge = rough ? bvec4(false) : greaterThan(x, vec4(HUGE_SIDE));
    vec4 result = mix(x, plain_log1p(mix(excess, x, huge), vec4(huge), rough), is_finite(x));
    return mix(result, NOT_A_NUMBER, lessThan(x, vec4(1)));
}

vec4 area_tangent(vec4 x, bool rough) {
    precise vec4 t = abs(x), twice = t + t, rest = 1.0 - t;
    precise vec4 result = 0.5 * plain_log1p(rough ? twice / rest : twice + twice * t / rest, vec4(0), rough);
    return mix(with_sign_of(mix(result, INFINITY, equal(t, vec4(1))), x), NOT_A_NUMBER, greaterThan(t, vec4(1)));
}

#endif
