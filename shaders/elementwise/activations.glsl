// Smooth activations within 4 ulp, in their tails too. Polynomials are Chebyshev interpolants.
#ifndef ACTIVATIONS_GLSL
#define ACTIVATIONS_GLSL

#include "exact_division.glsl"
#include "exponential.glsl"
#include "split.glsl"

// (1 + excess) * 2^exponent.
struct Growth {
    vec4 excess;
    ivec4 exponent;
};

// e^(high + low), for a sum of at most 170 in size.
Growth growth(vec4 high, vec4 low) {
    precise vec4 n = roundEven((high + low) * LOG2_E);
    precise vec4 rest = (high - n * LN2_HIGH) + (low - n * LN2_LOW);
    return Growth(small_expm1(rest), ivec4(n));
}

// |x| / (1 + g). Part of g's exponent waits until after the division, so that g cannot overflow.
vec4 over_one_plus(vec4 x, Growth g) {
    ivec4 now = clamp(g.exponent, -64, 64);
    vec4 scale = intBitsToFloat((now + 127) << 23);
    precise vec4 bottom = max(scale, 1.0) + (min(scale, 1.0) + scale * g.excess);
    return times_power_of_two(exact_quotient(x, bottom), min(now - g.exponent, 0));
}

vec4 sigmoid(vec4 x) {
    return mix(over_one_plus(vec4(1), growth(clamp(-x, -120.0, 120.0), vec4(0))), x, is_nan(x));
}

vec4 hyperbolic_tangent(vec4 x) {
    precise vec4 t = min(abs(x), 10.0), z = t * t;
    precise vec4 series = 2.1768918e-2 + z * (-8.343945e-3 + z * 2.2927448e-3);
    precise vec4 near = t + t * z * (-0.33333334 + z * (0.13333304 + z * (-5.3959258e-2 + z * series)));
    precise vec4 far = 1.0 - 2.0 / (exponential(t + t) + 1.0);
    return mix(with_sign_of(mix(far, near, lessThan(t, vec4(0.625))), x), x, is_nan(x));
}

vec4 hard_swish(vec4 x) {
    precise vec4 result = maximum(x, vec4(-3)) * (clamp(x + 3.0, 0.0, 6.0) * (1.0 / 6.0));
    return result;
}

// t * Phi(-t) * e^(t^2 / 2) for t in [0.5, 15], where Phi is the normal distribution.
vec4 scaled_normal_tail(vec4 t) {
    precise vec4 d = t - 1.25, v = 1.0 / (t * t);
    precise vec4 near = 3.881444e-4 + d * (-1.2002728e-4 + d * (3.275248e-5 + d * -5.112489e-6));
    near = -9.901582e-3 + d * (3.6260125e-3 + d * (-1.2219226e-3 + d * near));
    near = 0.2884504 + d * (9.264546e-2 + d * (-5.258842e-2 + d * (2.4411159e-2 + d * near)));
    precise vec4 far = 33.552013 + v * (-183.95917 + v * (763.51794 + v * (-1973.2793 + v * 2307.0195)));
    far = 0.39894217 + v * (-0.3989081 + v * (1.1927391 + v * (-5.743502 + v * far)));
    return mix(far, near, lessThan(t, vec4(2.5)));
}

// x * Phi(x). Through erf, 1 + erf(x) would cancel for negative x.
vec4 gelu(vec4 x) {
    precise vec4 z = x * x, t = clamp(abs(x), 0.5, 15.0);
    precise vec4 near = x * (0.5 + x * (0.3989423 + z * (-6.648995e-2 + z * (9.964863e-3 + z * -1.1312009e-3))));
    Split square = product(split(t), split(t));
    Growth bell = growth(-0.5 * square.high, -0.5 * square.low);
    precise vec4 scaled = scaled_normal_tail(t), unscaled = scaled + scaled * bell.excess;
    precise vec4 far = max(x, 0.0) - times_power_of_two(unscaled, bell.exponent);
    return mix(with_sign_of(mix(far, near, lessThan(z, vec4(0.25))), x), x, is_nan(x));
}

// x / (1 + e^(-2u)), with u = sqrt(2 / pi) * (x + 0.044715 x^3): the tanh form, without cancelling.
vec4 approximate_gelu(vec4 x) {
    const Split LINEAR = Split(vec4(1.595703125), vec4(6.599660573071176e-5));
    const Split CUBIC = Split(vec4(0.07135009765625), vec4(4.718616350248776e-6));
    Split minus_x = split(clamp(-x, -12.0, 12.0));
    Split power = product(minus_x, sum(LINEAR, product(CUBIC, product(minus_x, minus_x))));
    vec4 size = over_one_plus(max(x, -12.0), growth(power.high, power.low));
    return mix(with_sign_of(size, x), x, is_nan(x));
}

#endif
