// The circular functions of any double, and their inverses.
#ifndef DOUBLE_TRIGONOMETRY_GLSL
#define DOUBLE_TRIGONOMETRY_GLSL

#include "extended.glsl"

// By r^2: (sin r - r) / r^3 and (cos r - 1 + r^2 / 2) / r^4 up to pi / 4, and (atan r - r) / r^3 up to a half.
const double SINE_TERMS[] = {
    1.5918095236696272e-10lf, -2.5051131372218632e-08lf, 2.7557316100283695e-06lf, -0.000198412698367542lf,
    0.008333333333330946lf, -0.16666666666666666lf};
const double COSINE_TERMS[] = {
    -1.138261111902563e-11lf, 2.087614597263508e-09lf, -2.755731727031051e-07lf, 2.480158729876295e-05lf,
    -0.0013888888888887395lf, 0.041666666666666664lf};
const double ARC_TANGENT_TERMS[] = {
    -0.009215792047089806lf, 0.025006503566489424lf, -0.038066536720573606lf, 0.04628024868570151lf,
    -0.052400995079947124lf, 0.05879578429582425lf, -0.06666435677235948lf, 0.07692294712540285lf,
    -0.09090908620322523lf, 0.11111111100917376lf, -0.14285714285599188lf, 0.19999999999999488lf,
    -0.3333333333333333lf};
POLYNOMIAL(sine_series, SINE_TERMS)
POLYNOMIAL(cosine_series, COSINE_TERMS)
POLYNOMIAL(arc_tangent_series, ARC_TANGENT_TERMS)

// What is left of an x below 2^20 after its nearest quarter turns. pi / 2 is taken off 33 bits at a time.
Extended small_remainder(double x, out int quarters) {
    double n = nearest_whole(x * 0.6366197723675814lf, quarters);
    Extended rest = sum(exact_sum(x - n * 1.5707963267341256lf, n * -6.077100506303966e-11lf), n * -2.0222662487111665e-21lf);
    return ordered_sum(rest.high, rest.low - n * 8.4784276603689e-32lf);
}

// Payne and Hanek's method, in fixed point: the bits that give whole turns are never multiplied.
Extended large_remainder(double x, out int quarters) {
    // 2 / pi, from 64 places before the point.
    const uint BITS[] = {
        0u, 0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu, 0xdebbc561u,
        0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu, 0xe88235f5u, 0x2ebb4484u,
        0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu, 0x1ff897ffu, 0xde05980fu,
        0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du, 0x7527bac7u, 0xebe5f17bu,
        0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u};
    Parts parts = parts_of(bits_of(x));
    int place = max(parts.exponent - 1013, 0);  // of the bit that is worth two quarters
    uvec2 carry = uvec2(0);
    uvec4 words = uvec4(0);  // the product's last four, the most significant first
    for (int i = place / 32 + 5; i >= place / 32; i--) {
        uint word = shifted_left(uvec2(BITS[i + 1], BITS[i]), place & 31).y;
        uvec2 low = sum(whole_product(word, parts.mantissa.x), uvec2(carry.x, 0));
        carry = sum(sum(whole_product(word, parts.mantissa.y), uvec2(carry.y, 0)), uvec2(low.y, 0));
        words = uvec4(low.x, words.xyz);
    }
    quarters = int(words.x + (1u << 29) >> 30);
    Extended rest = Extended(double(int(words.x << 2)) * power_of_two(-32), 0.0);
    for (int i = 1; i < 4; i++) {
        words = words.yzwx;
        rest = sum(rest, double(words.x) * power_of_two(-30 - 32 * i));
    }
    return product(rest, QUARTER_TURN);
}

// The sine and the cosine of quarters * pi / 2 + rest.
void sine_and_cosine(int quarters, Extended rest, out double sine, out double cosine) {
    double r = rest.high, z = r * r;
    double odd = r + (r * z * sine_series(z) + rest.low * (1.0 - 0.5 * z));
    Extended first = ordered_sum(1.0, -0.5 * z);
    double even = first.high + (first.low + (z * z * cosine_series(z) - r * rest.low));
    bool swaps = (quarters & 1) != 0;
    sine = negated_where((quarters & 2) != 0, swaps ? even : odd);
    cosine = negated_where((quarters + 1 & 2) != 0, swaps ? odd : even);
}

void sine_and_cosine(double x, out double sine, out double cosine) {
    int quarters;
    Extended rest = exponent_of(x) < 20 ? small_remainder(magnitude(x), quarters) : large_remainder(x, quarters);
    sine_and_cosine(quarters, rest, sine, cosine);
    sine = exponent_of(x) < -60 ? x : negated_where(has_sign(x), sine);
    if (!is_finite(x)) sine = cosine = DOUBLE_NAN;
}

double sine(double x) {
    double odd, even;
    sine_and_cosine(x, odd, even);
    return odd;
}

double cosine(double x) {
    double odd, even;
    sine_and_cosine(x, odd, even);
    return even;
}

double tangent(double x) {
    double odd, even;
    sine_and_cosine(x, odd, even);
    return quotient(odd, even);
}

double arc_tangent(double y, double x) {
    if (is_nan(x) || is_nan(y)) return DOUBLE_NAN;
    bool steep = is_less(magnitude(x), magnitude(y));
    double shorter = magnitude(steep ? x : y), longer = magnitude(steep ? y : x);
    if (!is_finite(longer) || is_zero(longer)) shorter = is_finite(shorter) ? 0.0 : 1.0, longer = 1.0;
    // Near the diagonal, the angle is measured from it.
    int exponent;
    double b = mantissa_of(longer, exponent), a = times_power_of_two(shorter, -exponent);
    bool diagonal = a + a > b;
    double ratio = quotient(diagonal ? a - b : shorter, diagonal ? a + b : longer), z = ratio * ratio;
    int eighths = steep ? 2 - int(diagonal) : int(diagonal);
    if (has_sign(x)) eighths = 4 - eighths;
    double r = negated_where(steep != has_sign(x), ratio), quarters = 0.5 * double(eighths);
    Extended first = ordered_sum(quarters * QUARTER_TURN.high, r);
    double angle = first.high + (first.low + (quarters * QUARTER_TURN.low + r * z * arc_tangent_series(z)));
    return with_sign_of(eighths == 0 && exponent_of(ratio) < -60 ? ratio : angle, y);
}

// The other leg of a right triangle whose hypotenuse is 1.
double other_leg(double x) {
    double t = magnitude(x), gap = 1.0 - t;
    return square_root(t > 0.5 ? (gap + gap) - gap * gap : 1.0 - t * t);
}

double arc_sine(double x) { return arc_tangent(x, other_leg(x)); }
double arc_cosine(double x) { return arc_tangent(other_leg(x), x); }

// Scaled by a power of two, the squares neither overflow nor vanish. Infinity outranks NaN.
double hypotenuse(double a, double b) {
    int exponent = max(exponent_of(a), exponent_of(b));
    double x = times_power_of_two(a, -exponent), y = times_power_of_two(b, -exponent);
    return is_infinite(a) || is_infinite(b) ? DOUBLE_INFINITY : times_power_of_two(square_root(x * x + y * y), exponent);
}

#endif
