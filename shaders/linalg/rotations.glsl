// The unitary matrices that make a 2 by 2 matrix diagonal.
#ifndef ROTATIONS_GLSL
#define ROTATIONS_GLSL

#include "scalars.glsl"

struct Four {  // row by row
    Complex a, b, c, d;
};

#define IDENTITY Four(ONE, ZERO, ZERO, ONE)

Four adjoint(Four m) { return Four(conjugate(m.a), conjugate(m.c), conjugate(m.b), conjugate(m.d)); }
Four scaled(Four m, Real by) { return Four(scaled(m.a, by), scaled(m.b, by), scaled(m.c, by), scaled(m.d, by)); }
Real size_of(Four m) { return max(max(size_of(m.a), size_of(m.b)), max(size_of(m.c), size_of(m.d))); }

Four times(Four x, Four y) {
    return Four(plus_times(times(x.a, y.a), x.b, y.c), plus_times(times(x.a, y.b), x.b, y.d),
                plus_times(times(x.c, y.a), x.d, y.c), plus_times(times(x.c, y.b), x.d, y.d));
}

// The unitary q for which q* m is Hermitian, with no negative eigenvalue. m's size is about 1.
Four polar_factor(Four m) {
    Complex turn = direction(minus_times(times(m.a, m.d), m.b, m.c));
    Complex a = plus_times(m.a, turn, conjugate(m.d)), b = minus_times(m.b, turn, conjugate(m.c));
    Real length = square_root(squared(a) + squared(b));
    a = divided(a, length);
    b = divided(b, length);
    return Four(a, b, negated(times(turn, conjugate(b))), times(turn, conjugate(a)));
}

// Jacobi's rotation j, by at most 45 degrees. The Hermitian m becomes j* m j.
Four jacobi_rotation(inout Four m) {
    Real gap = (m.d.re - m.a.re) * 0.5, weight = abs(gap) + square_root(gap * gap + squared(m.b));
    weight = weight > TINY ? ratio(gap < 0.0 ? Real(-1) : Real(1), weight) : Real(0);
    Complex tangent = scaled(m.b, weight);
    Real cosine = ratio(1.0, square_root(1.0 + squared(tangent))), shift = weight * squared(m.b);
    Complex sine = scaled(tangent, cosine);
    m = Four(REAL(m.a.re - shift), ZERO, ZERO, REAL(m.d.re + shift));
    return Four(REAL(cosine), sine, negated(conjugate(sine)), REAL(cosine));
}

#endif
