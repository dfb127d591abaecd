// erf and erfc. Their polynomials are fitted for the least largest error.
#ifndef ERROR_FUNCTIONS_GLSL
#define ERROR_FUNCTIONS_GLSL

#include "exponential.glsl"
#include "quotient.glsl"

// Good enough for float16, and for 1 less it too.
vec4 half_complement(vec4 x) {
    precise vec4 t = min(abs(x), 4.5);
    precise vec4 power = t * polynomial(t, -1.6276889, -0.9211397, -0.14328279, mad(t, -2.1781055e-3, 2.5984457e-2));
    return exp2(power);
}

vec4 error_function(vec4 x, bool rough) {
    precise vec4 t = min(abs(x), 4.0), z = t * t, d = t - 1.0;
    if (rough) return with_sign_of(mix(1.0 - half_complement(x), t * mad(z, -0.3761, 1.1283792), lessThan(t, vec4(0.125))), x);
    vec4 series = polynomial(z, -2.6855126e-2, 5.190734e-3, -8.0307614e-4, vec4(7.920368e-5));
    vec4 near = mad(t, polynomial(z, 0.12837917, -0.3761263, 0.11283618, series), t);
    vec4 log_tail = polynomial(d, -4.1279726e-2, 9.48553e-3, -1.5070288e-3, vec4(9.724207e-5));
    precise vec4 far = 1.0 - value_of(growth(polynomial(d, -1.8496056, -2.638963, -0.8431686, log_tail)));
    return with_sign_of(mix(far, near, lessThan(t, vec4(1))), x);
}

// erfc(t) * e^(t^2), for t from a half to 10.
vec4 scaled_complement(vec4 t) {
    precise vec4 d = t - 1.25, w = moderate_inverse(t), v = w * w;
    vec4 near = polynomial(d, 3.5146805e-3, -1.3194729e-3, 5.542616e-4, vec4(-1.8378264e-4));
    near = polynomial(d, -5.0218504e-2, 2.2018429e-2, -9.081464e-3, near);
    near = polynomial(d, 0.36782292, -0.20882186, 0.106795184, near);
    vec4 series = polynomial(v, -1.0100833, 2.8731549, -7.254678, mad(v, -9.827307, 12.35357));
    precise vec4 far = w * polynomial(v, 0.56418943, -0.28206876, 0.4215494, series);
    return mix(far, near, lessThan(t, vec4(2)));
}

vec4 error_complement(vec4 x, bool rough) {
    precise vec4 t = min(abs(x), 9.37), z = t * t, high = leading_bits(t);
    vec4 series = polynomial(z, 0.12837917, -0.3761261, 0.11282851, mad(z, 4.719001e-3, -2.6758227e-2));
    precise vec4 near = mad(-t, series, 1.0 - t), exact = -high * high, low = (high - t) * (high + t);
    Growth bell = growth(exact, low, z, -1.0);
    vec4 scaled = scaled_complement(t);
    precise vec4 far = mad(scaled, bell.excess, scaled) * power_of_two(bell.exponent);  // 0 at 9.37
    precise vec4 tail = rough ? half_complement(x) : mix(far, near, lessThan(t, vec4(0.5)));
    precise vec4 result = mix(tail, 2.0 - tail, has_sign(x));
    return result;
}

#endif
