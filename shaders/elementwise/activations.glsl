// Smooth activations within 4 ulp, in their tails too. Polynomials are Chebyshev interpolants.
// What they give for NaN is junk.
#ifndef ACTIVATIONS_GLSL
#define ACTIVATIONS_GLSL

#include "exponential.glsl"
#include "quotient.glsl"
#include "split.glsl"

// x / (1 + g). Part of g's exponent waits until after the division, so that g cannot overflow.
vec4 over_one_plus(vec4 x, Growth g) {
    ivec4 now = clamp(g.exponent, -64, 64);
    vec4 scale = power_of_two(now);
    precise vec4 bottom = max(scale, 1.0) + mad(scale, g.excess, min(scale, 1.0));
    precise vec4 result = moderate_quotient(x, bottom) * power_of_two(clamp(now - g.exponent, -127, 0));
    return result;
}

vec4 sigmoid(vec4 x) { return over_one_plus(vec4(1), growth(clamp(-x, -120.0, 120.0))); }

vec4 sigmoid_weighted(vec4 x) {
    vec4 bounded = clamp(x, -120.0, 30.0);
    return mix(with_sign_of(over_one_plus(bounded, growth(-bounded)), x), x, greaterThan(x, bounded));
}

vec4 hyperbolic_tangent(vec4 x) {
    precise vec4 t = min(abs(x), 10.0), z = t * t;
    vec4 series = polynomial(z, 2.1768918e-2, -8.343945e-3, 2.2927448e-3);
    precise vec4 near = mad(t * z, polynomial(z, -0.33333334, 0.13333304, -5.3959258e-2, series), t);
    precise vec4 far = 1.0 - 2.0 / (value_of(growth(t + t)) + 1.0);
    return with_sign_of(mix(far, near, lessThan(t, vec4(0.625))), x);
}

vec4 hard_swish(vec4 x) {
    precise vec4 result = max(x, -3.0) * (clamp(x + 3.0, 0.0, 6.0) * (1.0 / 6.0));
    return result;
}

// t * Phi(-t) * e^(t^2 / 2) for t in [0.5, 15], where Phi is the normal distribution.
vec4 scaled_normal_tail(vec4 t, vec4 square) {
    precise vec4 d = t - 1.25, v = 1.0 / square;
    vec4 near = mad(d, mad(d, -5.112489e-6, 3.275248e-5), -1.2002728e-4);
    near = polynomial(d, 3.6260125e-3, -1.2219226e-3, 3.881444e-4, near);
    near = polynomial(d, -5.258842e-2, 2.4411159e-2, -9.901582e-3, near);
    near = mad(d, mad(d, near, 9.264546e-2), 0.2884504);
    vec4 far = polynomial(v, 763.51794, -1973.2793, 2307.0195);
    far = polynomial(v, -5.743502, 33.552013, -183.95917, far);
    far = polynomial(v, 0.39894217, -0.3989081, 1.1927391, far);
    return mix(far, near, lessThan(t, vec4(2.5)));
}

// x * Phi(x). Through erf, 1 + erf(x) would cancel for negative x.
vec4 gelu(vec4 x) {
    precise vec4 t = min(abs(x), 15.0), z = t * t, high = leading_bits(t);
    vec4 series = mad(z, polynomial(z, -6.648995e-2, 9.964863e-3, -1.1312009e-3), 0.3989423);
    precise vec4 near = x * mad(x, series, 0.5);
    precise vec4 half_high = -0.5 * high, low = mad(t, -0.5, half_high) * (t - high);
    precise vec4 exact = half_high * high;
    Growth bell = growth(exact, low, z, -0.5);
    vec4 scaled = scaled_normal_tail(t, z);
    precise vec4 lifted = mad(scaled, bell.excess, scaled) * power_of_two(bell.exponent + 64);
    vec4 far = mad(lifted, -1.0 / 18446744073709551616.0, max(x, 0.0));
    return with_sign_of(mix(far, near, lessThan(t, vec4(0.5))), x);
}

// x / (1 + e^(-2u)), with u = sqrt(2 / pi) * (x + 0.044715 x^3): the tanh form, without cancelling.
vec4 approximate_gelu(vec4 x) {
    const Split LINEAR = Split(vec4(1.595703125), vec4(6.599660573071176e-5));
    const Split CUBIC = Split(vec4(0.07135009765625), vec4(4.718616350248776e-6));
    vec4 bounded = clamp(x, -12.0, 12.0);
    Split minus_x = split(-bounded);
    Split power = product(minus_x, sum(LINEAR, product(CUBIC, product(minus_x, minus_x))));
    precise vec4 rough = power.high + power.low;
    vec4 result = with_sign_of(over_one_plus(bounded, growth(power.high, power.low, rough, 1.0)), x);
    return mix(result, x, greaterThan(x, bounded));
}

#endif
