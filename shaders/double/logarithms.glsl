// Logarithms of doubles, the inverse hyperbolic functions, and powers.
#ifndef DOUBLE_LOGARITHMS_GLSL
#define DOUBLE_LOGARITHMS_GLSL

#include "exponentials.glsl"

// (2 atanh(s) - 2s - 2s^3 / 3) / s^5 by s^2, for |s| up to 0.172.
const double LOGARITHM_TERMS[] = {
    0.11725771221811188lf, 0.11705988156500903lf, 0.13334813971292003lf, 0.15384594791762352lf,
    0.1818181833699257lf, 0.2222222222164882lf, 0.2857142857142938lf, 0.4lf};
POLYNOMIAL(logarithm_series, LOGARITHM_TERMS)

const Extended TWO_THIRDS = Extended(0.6666666666666666lf, 3.700743415417188e-17lf);

// |x| is (1 + this) * 2^exponent, and 1 + this is between the roots of a half and of 2.
double excess_over_one(double x, out int exponent) {
    double mantissa = mantissa_of(x, exponent);
    int halved = int(bits_of(mantissa).y > 0x3ff6a09eu);
    exponent += halved;
    return mantissa * power_of_two(-halved) - 1.0;
}

// n ln(2) + x, where |x| is at most half of ln(2).
Extended with_doublings(int n, double high, double low) {
    Extended first = ordered_sum(double(n) * LN_2.high, high);
    return ordered_sum(first.high, first.low + (low + double(n) * LN_2.low));
}

// ln|x| + doublings * ln(2) + nudge, for a finite x that is not zero. ln(1 + f) is 2 atanh(f / (2 + f)).
Extended plain_logarithm(double x, int doublings, double nudge) {
    int exponent;
    double f = excess_over_one(x, exponent), s = moderate_quotient(f, 2.0 + f), z = s * s, half_square = 0.5 * f * f;
    double rest = s * (half_square + z * (TWO_THIRDS.high + z * logarithm_series(z))) + nudge;
    return with_doublings(exponent + doublings, f, rest - half_square);
}

// `usual`, unless x is zero, negative or infinite.
double logarithm_or_limit(double x, double usual) {
    return is_zero(x) ? -DOUBLE_INFINITY : has_sign(x) ? DOUBLE_NAN : is_finite(x) ? usual : x;
}

double logarithm(double x) { return logarithm_or_limit(x, plain_logarithm(x, 0, 0.0).high); }
double scaled_logarithm(double x, Extended factor) { return logarithm_or_limit(x, product(plain_logarithm(x, 0, 0.0), factor).high); }
double binary_log(double x) { return scaled_logarithm(x, Extended(1.4426950408889634lf, 2.0355273740931033e-17lf)); }
double decimal_log(double x) { return scaled_logarithm(x, Extended(0.4342944819032518lf, 1.098319650216765e-17lf)); }

double log_of_one_plus(double x, int doublings) {
    Extended whole = exact_sum(1.0, x);
    double usual = plain_logarithm(whole.high, doublings, moderate_quotient(whole.low, whole.high)).high;
    return exponent_of(x) < -60 ? x : logarithm_or_limit(whole.high, usual);
}

// Past 2^60, these two are ln(2x).
double area_sine(double x) {
    double t = magnitude(x), square = t * t, near = t + moderate_quotient(square, 1.0 + square_root(1.0 + square));
    bool far = exponent_of(x) >= 60;
    return with_sign_of(log_of_one_plus(far || exponent_of(x) < -60 ? t : near, int(far)), x);
}

double area_cosine(double x) {
    double t = x - 1.0;
    bool far = exponent_of(x) >= 60;
    return is_less(x, 1.0) ? DOUBLE_NAN : log_of_one_plus(far ? x : t + square_root((t + t) + t * t), int(far));
}

double area_tangent(double x) {
    double t = magnitude(x), twice = t + t, ratio = twice + moderate_quotient(twice * t, 1.0 - t);
    if (t >= 1.0) return t == 1.0 ? with_sign_of(DOUBLE_INFINITY, x) : DOUBLE_NAN;
    return exponent_of(x) < -60 ? x : with_sign_of(0.5 * log_of_one_plus(ratio, 0), x);
}

double log_of_summed_exponentials(double a, double b) {
    double larger = maximum(a, b), result = sum(larger, log_of_one_plus(exponential(exact_sum(minimum(a, b), -larger), 0), 0));
    return is_finite(larger) ? result : larger;
}

// ln|x| to about 64 bits, as a power multiplies its error by up to 745.
Extended extended_logarithm(double x) {
    int exponent;
    double f = excess_over_one(x, exponent);
    Extended s = quotient(Extended(f, 0.0), ordered_sum(2.0, f)), z = product(s, s);
    Extended rest = product(product(s, z), sum(TWO_THIRDS, z.high * logarithm_series(z.high)));
    Extended first = ordered_sum(s.high + s.high, rest.high);
    return with_doublings(exponent, first.high, first.low + (s.low + s.low + rest.low));
}

// With C's special cases.
double power(double x, double y) {
    if (is_zero(y) || x == 1.0 && !is_nan(x)) return 1.0;
    if (is_nan(x) || is_nan(y)) return DOUBLE_NAN;
    // Past this bound, even the base nearest to 1 overflows or vanishes.
    double size = exponential(product(extended_logarithm(x), Extended(bounded(y, 1e20lf), 0.0)), 0);
    bool extreme = is_zero(x) || !is_finite(x);
    if (extreme) size = is_zero(x) == has_sign(y) ? DOUBLE_INFINITY : 0.0;
    bool whole = soft_whole(bits_of(y), false) == bits_of(y);
    bool odd = whole && exponent_of(y) < 53 && (soft_to_integer(bits_of(y), 64, true).x & 1u) != 0u;
    return has_sign(x) && !extreme && !whole ? DOUBLE_NAN : negated_where(odd && has_sign(x), size);
}

#endif
