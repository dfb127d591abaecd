// Complex numbers of floats, or with DOUBLES of doubles. Without IS_COMPLEX every imaginary part is
// zero and costs nothing, so one shader serves real numbers too.
#ifndef COMPLEX_GLSL
#define COMPLEX_GLSL

#ifdef DOUBLES
#include "../double/double.glsl"
#define Real double
#else
#define Real float
#endif

layout(constant_id = 30) const bool IS_COMPLEX = true;

struct Complex {
    Real re, im;
};

#define ZERO Complex(0.0, 0.0)
#define ONE Complex(1.0, 0.0)
#define REAL(x) Complex(x, 0.0)
#define RETURN_PARTS(re, im) \
    if (IS_COMPLEX) return Complex(re, im); \
    return REAL(re)

Complex conjugate(Complex a) { RETURN_PARTS(a.re, -a.im); }
Complex negated(Complex a) { RETURN_PARTS(-a.re, -a.im); }
Complex plus(Complex a, Complex b) { RETURN_PARTS(a.re + b.re, a.im + b.im); }
Complex minus(Complex a, Complex b) { RETURN_PARTS(a.re - b.re, a.im - b.im); }
Complex scaled(Complex a, Real factor) { RETURN_PARTS(a.re * factor, a.im * factor); }

Complex plus_scaled(Complex total, Complex a, Real factor) {
    RETURN_PARTS(fma(a.re, factor, total.re), fma(a.im, factor, total.im));
}

Complex times(Complex a, Complex b) {
    if (!IS_COMPLEX) return REAL(a.re * b.re);
    return Complex(fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re));
}

Complex plus_times(Complex total, Complex a, Complex b) {
    Complex part = plus_scaled(total, b, a.re);
    return IS_COMPLEX ? plus_scaled(part, Complex(-b.im, b.re), a.im) : part;
}

Complex minus_times(Complex total, Complex a, Complex b) { return plus_times(total, negated(a), b); }

#endif
