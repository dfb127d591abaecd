// The exponential of a double, and the functions that are made of it. Here and in the files beside
// this one, polynomials are Chebyshev interpolants, and what a function of one NaN gives is junk.
#ifndef DOUBLE_EXPONENTIALS_GLSL
#define DOUBLE_EXPONENTIALS_GLSL

#include "extended.glsl"

// (e^r - 1 - r) / r^2 for |r| up to ln(2) / 2.
const double EXPONENTIAL_TERMS[] = {
    2.0914707069612355e-09lf, 2.510524515390137e-08lf, 2.7557273594799413e-07lf, 2.755725533255441e-06lf,
    2.480158732558584e-05lf, 0.00019841269874873975lf, 0.0013888888888883737lf, 0.00833333333332612lf,
    0.04166666666666667lf, 0.1666666666666667lf, 0.5lf};
POLYNOMIAL(exponential_series, EXPONENTIAL_TERMS)

double bounded(double x, double limit) { return with_sign_of(minimum(limit, magnitude(x)), x); }

// e^x is (1 + this) * 2^exponent. |x| must be below 5,000.
Extended exponential_excess(Extended x, out int exponent) {
    double n = nearest_whole(x.high * 1.4426950408889634lf, exponent);
    double head = x.high - n * LN_2.high, tail = x.low - n * LN_2.low, r = head + tail;
    return Extended(head, tail + r * r * exponential_series(r));
}

// e^x is this * 2^exponent.
Extended exponential_mantissa(Extended x, out int exponent) {
    Extended excess = exponential_excess(x, exponent), whole = ordered_sum(1.0, excess.high);
    return ordered_sum(whole.high, whole.low + excess.low);
}

// e^x * 2^doublings, for any x.
double exponential(Extended x, int doublings) {
    int exponent;
    bool moderate = exponent_of(x.high) < 10;
    double mantissa = exponential_mantissa(moderate ? x : Extended(with_sign_of(1024.0, x.high), 0.0), exponent).high;
    return times_power_of_two(mantissa, exponent + doublings);
}

double exponential(double x) { return exponential(Extended(x, 0.0), 0); }

double exponential_less_one(double x) {
    int exponent;
    Extended excess = exponential_excess(Extended(clamp(x, -50.0, 1024.0), 0.0), exponent);
    Extended first = exact_sum(1.0 - power_of_two(-min(exponent, 100)), excess.high);
    return exponent_of(x) < -60 ? x : times_power_of_two(first.high + (first.low + excess.low), exponent);
}

double hyperbolic_sine(double x) {
    double t = magnitude(x);
    if (t > 20.0) return with_sign_of(exponential(Extended(t, 0.0), -1), x);
    double excess = exponential_less_one(t);
    return exponent_of(x) < -60 ? x : with_sign_of(0.5 * (excess + moderate_quotient(excess, excess + 1.0)), x);
}

double hyperbolic_cosine(double x) {
    double halved = exponential(Extended(magnitude(x), 0.0), -1);
    return halved + moderate_quotient(0.25, halved);
}

double hyperbolic_tangent(double x) {
    double excess = exponential_less_one(2.0 * minimum(20.0, magnitude(x)));
    return exponent_of(x) < -60 ? x : with_sign_of(moderate_quotient(excess, excess + 2.0), x);
}

#endif
