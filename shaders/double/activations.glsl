// The error functions and the smooth activations of doubles, within 4 ulp in their tails too.
#ifndef DOUBLE_ACTIVATIONS_GLSL
#define DOUBLE_ACTIVATIONS_GLSL

#include "exponentials.glsl"

// erf(x) / x - 1 by x^2, up to a half.
const double ERROR_TERMS[] = {
    -1.462091340945174e-07lf, 1.637123442577e-06lf, -1.4923003368152099e-05lf, 0.00012055286202005714lf,
    -0.0008548326510724796lf, 0.0052239776220169365lf, -0.02686617064499972lf, 0.1128379167095487lf,
    -0.3761263890318375lf, 0.1283791670955126lf};
// (1 + 2x) e^(x^2) erfc(x) - 1 by (x - 4) / (x + 4), for x up to 28: Shepherd and Laframboise's form.
const double COMPLEMENT_TERMS[] = {
    -1.8206098680308682e-09lf, -1.3670989863347383e-08lf, -7.71541861441783e-09lf, 1.1534943745754157e-07lf,
    6.270727157198311e-08lf, -8.351619688696847e-07lf, 3.0135049944875397e-07lf, 5.7178872846321855e-06lf,
    -1.1224789135154701e-05lf, -2.4403169244974074e-05lf, 0.000150622243948303lf, -0.00019925550755614952lf,
    -0.00075777334141333lf, 0.005031969755895426lf, -0.016197734059115006lf, 0.03716751556249286lf,
    -0.06633036581152939lf, 0.09373283499679412lf, -0.10103906603635213lf, 0.06809705425473732lf,
    0.01537965210262074lf, -0.1396211168405629lf, 0.2329951186255525lf};
POLYNOMIAL(error_series, ERROR_TERMS)
POLYNOMIAL(complement_series, COMPLEMENT_TERMS)

// erfc(t) is this * 2^exponent, for t from 0 to 28.
double complement_mantissa(Extended t, out int exponent) {
    Extended square = product(t, t), bell = exponential_mantissa(Extended(-square.high, -square.low), exponent);
    double ratio = 2.0 * moderate_quotient(t.high, t.high + 4.0) - 1.0;
    Extended top = product(bell, ordered_sum(1.0, complement_series(ratio)));
    return quotient(top, sum(Extended(t.high + t.high, t.low + t.low), 1.0)).high;
}

double error_complement(double x) {
    int exponent;
    double mantissa = complement_mantissa(Extended(minimum(28.0, magnitude(x)), 0.0), exponent);
    double tail = times_power_of_two(mantissa, exponent);
    return exponent_of(x) < -60 ? 1.0 : has_sign(x) ? 2.0 - tail : tail;
}

double error_function(double x) {
    if (exponent_of(x) < -1) return sum(x, product(x, error_series(x * x)));
    return with_sign_of(1.0 - error_complement(magnitude(x)), x);
}

// x * Phi(x). Through erf, 1 + erf(x) would cancel for negative x.
double gelu(double x) {
    int exponent;
    double t = minimum(39.5, magnitude(x));
    Extended scaled = product(Extended(t, 0.0), Extended(0.7071067811865476lf, -4.833646656726457e-17lf));
    double mantissa = complement_mantissa(scaled, exponent);
    if (exponent_of(x) < -60) return times_power_of_two(x, -1);
    double tail = times_power_of_two(t * mantissa, exponent - 1);
    return has_sign(x) ? negated_where(true, tail) : x - tail;
}

// x / (1 + e^power). A large exponent waits until after the division, so that nothing overflows.
double over_one_plus(double x, Extended power) {
    int exponent;
    Extended growth = exponential_mantissa(power, exponent);
    Extended bottom = sum(growth, power_of_two(-clamp(exponent, -100, 100)));
    return times_power_of_two(moderate_quotient(x, bottom.high), -max(exponent, -100));
}

double sigmoid(double x) { return over_one_plus(1.0, Extended(-bounded(x, 800.0), 0.0)); }

// x * sigmoid(power), where `power` is for an x that is bounded to `near`.
double gated(double x, double near, Extended power) {
    double usual = over_one_plus(near, Extended(-power.high, -power.low));
    return exponent_of(x) < -60 ? times_power_of_two(x, -1) : is_less(near, x) ? x : usual;
}

double sigmoid_weighted(double x) { return gated(x, bounded(x, 800.0), Extended(bounded(x, 800.0), 0.0)); }

// x / (1 + e^(-2u)), with u = sqrt(2 / pi) * (x + 0.044715 x^3): the tanh form, without cancelling.
double approximate_gelu(double x) {
    const Extended LINEAR = Extended(1.5957691216057308lf, -9.96930880911092e-17lf);
    const Extended CUBIC = Extended(0.07135481627260025lf, -6.175149918155315e-19lf);
    Extended near = Extended(bounded(x, 25.0), 0.0), slope = sum(product(CUBIC, product(near, near)), LINEAR.high);
    return gated(x, near.high, product(near, Extended(slope.high, slope.low + LINEAR.low)));
}

double hard_swish(double x) { return product(maximum(x, -3.0), moderate_quotient(clamp(x + 3.0, 0.0, 6.0), 6.0)); }

#endif
