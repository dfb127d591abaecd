// float64 with IEEE's results on every device. Shaders use GLSL's scalar `double`, which the runtime
// turns into integer code where a device has none, and whose operations it marks as precise.
//
// A device's own doubles may flush subnormals, as lavapipe's do, and divide no better than float32.
// So plain operators are for moderate values, and the functions here are for any.
#ifndef DOUBLE_GLSL
#define DOUBLE_GLSL

#include "conversions.glsl"
#include "types.glsl"

layout(constant_id = 44) const bool EMULATES_DOUBLES = false;
layout(constant_id = 45) const bool DIVIDES_DOUBLES = false;  // and takes their roots, correctly rounded
layout(constant_id = 39) const bool MAY_FLUSH_DOUBLES = true;

#define bits_of unpackDouble2x32
#define double_of packDouble2x32
#define DOUBLE_NAN double_of(QUIET_NAN)
#define DOUBLE_INFINITY double_of(uvec2(0, EXPONENT_FIELD))

bool is_nan(double x) { return soft_is_nan(bits_of(x)); }
bool is_finite(double x) { return soft_is_finite(bits_of(x)); }
bool is_infinite(double x) { return soft_is_infinite(bits_of(x)); }
bool is_zero(double x) { return soft_is_zero(bits_of(x)); }
bool has_sign(double x) { return bits_of(x).y >= SIGN_BIT; }
int exponent_of(double x) { return int(bits_of(x).y >> 20 & 0x7ffu) - 1023; }
bool is_normal(double x) { return (bits_of(x).y + LEAST_NORMAL & EXPONENT_FIELD) > LEAST_NORMAL; }
bool is_less(double a, double b) { return is_below(soft_rank(bits_of(a)), soft_rank(bits_of(b))); }  // not for NaN

double magnitude(double x) { return double_of(soft_abs(bits_of(x))); }
double negated_where(bool condition, double x) { return double_of(bits_of(x) ^ uvec2(0, uint(condition) << 31)); }
double with_sign_of(double x, double source) { return negated_where(has_sign(source), magnitude(x)); }
double maximum(double a, double b) { return is_nan(a) || !is_nan(b) && is_less(b, a) ? a : b; }
double minimum(double a, double b) { return is_nan(a) || !is_nan(b) && is_less(a, b) ? a : b; }
double power_of_two(int exponent) { return double_of(uvec2(0, exponent + 1023 << 20)); }
double times_power_of_two(double x, int exponent) { return double_of(soft_ldexp(bits_of(x), exponent)); }

// In [1, 2), for a finite x that is not zero.
double mantissa_of(double x, out int exponent) {
    Parts parts = normal_parts_of(bits_of(x));
    exponent = parts.exponent - 1023;
    return double_of(parts.mantissa | uvec2(0, HIGH_OF_ONE));
}

// Beside an operand with one of these bits, a subnormal changes no sum, and no sum is subnormal.
const uint TINY_MASK = 0x7c000000u;

double sum(double a, double b) {
    uvec2 joined = bits_of(a) | bits_of(b);
    double plain = a + b;
    if (MAY_FLUSH_DOUBLES && (joined.y & TINY_MASK) == 0u) {
        if (!soft_is_zero(joined)) plain = double_of(soft_add(bits_of(a), bits_of(b)));
    }
    return plain;
}

double difference(double a, double b) { return sum(a, negated_where(true, b)); }

// A subnormal that is flushed on the way in or out leaves a zero, an infinity or NaN.
double product(double a, double b) {
    double plain = a * b;
    if (MAY_FLUSH_DOUBLES && !is_normal(plain)) {
        bool is_exact = (is_zero(a) || is_zero(b)) && is_finite(plain);
        if (!is_exact) plain = double_of(soft_multiply(bits_of(a), bits_of(b)));
    }
    return plain;
}

double moderate_quotient(double a, double b) {
    if (DIVIDES_DOUBLES) return a / b;
    return double_of(soft_divide(bits_of(a), bits_of(b)));
}

double quotient(double a, double b) {
    double plain = moderate_quotient(a, b);
    if (!MAY_FLUSH_DOUBLES || !DIVIDES_DOUBLES) return plain;
    return is_normal(plain) || is_zero(a) && is_finite(plain) ? plain : double_of(soft_divide(bits_of(a), bits_of(b)));
}

double square_root(double x) {
    if (EMULATES_DOUBLES) return sqrt(x);
    if (DIVIDES_DOUBLES && is_normal(x) && !has_sign(x)) return sqrt(x);
    return double_of(soft_sqrt(bits_of(x)));
}

double floored(double x) { return double_of(soft_whole(bits_of(x), has_sign(x))); }
double rounded(double x) { return double_of(soft_round(bits_of(x))); }

// An element of any type, as its lane and the high word of a 64-bit one.
double to_double(uvec2 element, uint type) {
    if (type == TYPE_FLOAT64) return double_of(element);
    if (BYTES_OF(type) == 8u) return double_of(soft_from_integer(element, IS_SIGNED(type)));
    if (IS_FLOAT(type)) return double_of(soft_from_float(to_float(element.xxxx, type).x));
    return IS_SIGNED(type) ? double(int(element.x)) : double(element.x);
}

// Integers truncate and saturate, with 0 for NaN.
uvec2 from_double(double x, uint type) {
    int bits = 8 * int(BYTES_OF(type));
    if (type == TYPE_FLOAT64) return bits_of(x);
    if (type == TYPE_BOOL) return uvec2(!is_zero(x), 0);
    if (!IS_FLOAT(type)) return soft_to_integer(bits_of(x), bits, IS_SIGNED(type));
    return uvec2(soft_to_float(bits_of(x), bits, type == TYPE_FLOAT32 ? 23 : type == TYPE_FLOAT16 ? 10 : 7), 0);
}

#endif
