// Double-double numbers, for where one rounding would cost many ulp later. For moderate values.
#ifndef EXTENDED_GLSL
#define EXTENDED_GLSL

#include "double.glsl"

// high + low, where low is far smaller.
struct Extended {
    double high, low;
};

const Extended LN_2 = Extended(0.6931471805601177lf, -1.7239444525614835e-13lf);  // 40 bits, and the rest
const Extended QUARTER_TURN = Extended(1.5707963267948966lf, 6.123233995736766e-17lf);

double value_of(Extended x) { return x.high + x.low; }

// Exact if a is zero or has the larger exponent.
Extended ordered_sum(double a, double b) {
    double high = a + b;
    return Extended(high, b - (high - a));
}

Extended exact_sum(double a, double b) {
    bool swaps = exponent_of(a) < exponent_of(b);
    return ordered_sum(swaps ? b : a, swaps ? a : b);
}

Extended sum(Extended a, double b) {
    Extended first = exact_sum(a.high, b);
    return ordered_sum(first.high, first.low + a.low);
}

// The first 26 bits, so that a product of two such values is exact. Vulkan's fma need not be fused.
double leading_bits(double x) { return double_of(bits_of(x) & uvec2(0xf8000000u, ~0u)); }

// To about 76 bits.
Extended product(Extended a, Extended b) {
    double x = leading_bits(a.high), y = leading_bits(b.high);
    return ordered_sum(x * y, x * ((b.high - y) + b.low) + ((a.high - x) + a.low) * value_of(b));
}

Extended quotient(Extended a, Extended b) {
    double inverse = moderate_quotient(1.0, value_of(b)), high = leading_bits(a.high * inverse), y = leading_bits(b.high);
    return ordered_sum(high, ((a.high - high * y) - high * ((b.high - y) + b.low) + a.low) * inverse);
}

// The whole number nearest to x, which must be below 2^31 in size: see polynomial.glsl.
double nearest_whole(double x, out int whole) {
    const double LARGE = 6755399441055744.0lf;
    double shifted = x + LARGE;
    whole = int(bits_of(shifted).x);
    return shifted - LARGE;
}

// Defines a polynomial, from its highest term down. A loop keeps the emulated form short.
#define POLYNOMIAL(name, terms) double name(double x) { \
    double total = terms[0]; \
    for (int i = 1; i < terms.length(); i++) total = total * x + terms[i]; \
    return total; \
}

#endif
