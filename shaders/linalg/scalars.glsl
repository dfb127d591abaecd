// The arithmetic of single elements, beyond sums and products.
#ifndef SCALARS_GLSL
#define SCALARS_GLSL

#include "complex.glsl"

#ifdef DOUBLES
#define EPSILON 2.220446049250313e-16lf
#define TINY 1e-150lf  // its square is still a normal number
#define NO_NUMBER DOUBLE_NAN
const int HIGHEST_EXPONENT = 1022;
Real ratio(Real a, Real b) { return moderate_quotient(a, b); }
#else
#include "quotient.glsl"
#define EPSILON 1.1920929e-7
#define TINY 1e-18
#define NO_NUMBER NOT_A_NUMBER.x
const int HIGHEST_EXPONENT = 126;
Real ratio(Real a, Real b) { return quotient(vec4(a), vec4(b)).x; }
Real square_root(Real x) { return sqrt(x); }
bool is_finite(Real x) { return is_finite(vec4(x)).x; }
bool is_zero(Real x) { return is_zero(vec4(x)).x; }
bool has_sign(Real x) { return floatBitsToInt(x) < 0; }
int exponent_of(Real x) { return int(floatBitsToUint(x) >> 23 & 0xffu) - 127; }
Real power_of_two(int exponent) { return uintBitsToFloat(exponent + 127 << 23); }
#endif

// A buffer holds Reals, so an element takes one or two.
#define LOAD(buffer, at) (IS_COMPLEX ? Complex(buffer[2u * (at)], buffer[2u * (at) + 1u]) : REAL(buffer[at]))
#define STORE(buffer, at, value) { \
    Complex stored = value; \
    buffer[IS_COMPLEX ? 2u * (at) : at] = stored.re; \
    if (IS_COMPLEX) buffer[2u * (at) + 1u] = stored.im; \
}

bool is_finite(Complex z) { return is_finite(z.re) && is_finite(z.im); }
bool is_zero(Complex z) { return is_zero(z.re) && is_zero(z.im); }
Real size_of(Complex z) { return IS_COMPLEX ? max(abs(z.re), abs(z.im)) : abs(z.re); }
Real squared(Complex z) { return IS_COMPLEX ? fma(z.re, z.re, z.im * z.im) : z.re * z.re; }
Complex divided(Complex z, Real by) { RETURN_PARTS(ratio(z.re, by), ratio(z.im, by)); }

// Powers of two, which take `size` to about 1 and back with no rounding.
int moderate_exponent(Real size) { return clamp(exponent_of(size), -HIGHEST_EXPONENT, HIGHEST_EXPONENT); }
Real to_one(Real size) { return power_of_two(-moderate_exponent(size)); }
Real from_one(Real size) { return power_of_two(moderate_exponent(size)); }

Complex over(Complex a, Complex b) {
    if (!IS_COMPLEX) return divided(a, b.re);
    Complex moderate = scaled(b, to_one(size_of(b)));
    // Smith's method, so that equal numbers give exactly 1.
    Complex turn = divided(conjugate(moderate), size_of(moderate));
    return divided(times(scaled(a, to_one(size_of(b))), turn), times(moderate, turn).re);
}

// The number of length 1 in z's direction, and 1 for zero.
Complex direction(Complex z) {
    if (!IS_COMPLEX) return REAL(z.re < 0.0 ? Real(-1) : Real(1));
    Complex moderate = scaled(z, to_one(size_of(z)));
    Real length = square_root(squared(moderate));
    return is_zero(length) ? ONE : divided(moderate, length);
}

#endif
