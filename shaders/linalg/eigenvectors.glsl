// The steps of eig.comp that follow the triangle. Each invocation has its own vectors.

const Real LARGEST_ENTRY = 1e6;

// Row `index` of the triangle's own vectors.
void substitute(uint k) {
    Complex total = ZERO, value = at(k, k), gap = minus(value, at(index, index));
    for (uint j = index + 1u; j <= k; j++) total = plus_times(total, at(index, j), at(X + j, k));
    Real least = max(EPSILON * size_of(value), TINY);
    Complex entry = k == index ? ONE : over(total, size_of(gap) < least ? REAL(least) : gap);
    put(X + index, k, entry);
    if (size_of(entry) <= LARGEST_ENTRY) return;
    for (uint j = index; j <= k; j++) put(X + j, k, scaled(at(X + j, k), to_one(size_of(entry))));
}

uint in_vectors(uint row, uint k) { return (TEAM_NUMBER * side + row) * side + k; }

void multiply(uint k) {
    Complex total = ZERO;
    for (uint j = 0u; j <= k; j++) total = plus_times(total, at(Z + index, j), at(X + j, k));
    STORE(vectors, in_vectors(index, k), Complex(total.re, IS_REAL && is_zero(at(k, k).im) ? Real(0) : total.im));
}

// As LAPACK does: to a length of 1, and with a real largest entry if any is complex.
void normalize_vector(uint k) {
    Real imaginary = at(k, k).im, size = 0.0, squares = 0.0, most = -1.0;
    if (IS_REAL && imaginary < 0.0) return;  // the conjugate of the one before
    for (uint row = 0u; row < side; row++) size = max(size, size_of(LOAD(vectors, in_vectors(row, k))));
    uint largest = 0u;
    for (uint row = 0u; row < side; row++) {
        Real own = squared(scaled(LOAD(vectors, in_vectors(row, k)), to_one(size)));
        squares += own;
        if (own > most) most = own, largest = row;
    }
    Complex turn = IS_REAL && is_zero(imaginary) ? ONE : conjugate(direction(LOAD(vectors, in_vectors(largest, k))));
    turn = divided(turn, square_root(squares));
    for (uint row = 0u; row < side; row++) {
        Complex z = times(scaled(LOAD(vectors, in_vectors(row, k)), to_one(size)), turn);
        if (row == largest) z.im = 0.0;
        STORE(vectors, in_vectors(row, k), z);
        if (IS_REAL && imaginary > 0.0) STORE(vectors, in_vectors(row, k + 1u), conjugate(z));
    }
}

void step_to_vectors() {
    SHARED_OUT(k, phase == SUBSTITUTING ? index : 0u, side) {
        if (phase == SUBSTITUTING) substitute(k);
        else if (phase == MULTIPLYING) multiply(k);
        else normalize_vector(k);
    }
    if (phase == NORMALIZING || index-- == 0u) enter(phase + 1u, side - 1u);
}
