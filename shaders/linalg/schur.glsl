// The steps of eig.comp that lead to a triangle. Each is one reflection of two or three rows, and of
// the same columns.

struct Reflection {
    Complex x[3];  // what it is to turn into a multiple of the first axis
    uint first, count;
    uint from_column, to_row;  // before and from these, it would meet only zeros
};

// `column` is where x lies. It is `side` if x is none of h's.
void reflect_rows(Reflection it, uint column) {
    if (is_zero(it.x[1]) && is_zero(it.x[2])) return;
    Real size = max(size_of(it.x[0]), max(size_of(it.x[1]), size_of(it.x[2]))), squares = 0.0;
    Complex v[3];
    [[unroll]] for (uint k = 0u; k < 3u; k++) v[k] = scaled(it.x[k], to_one(size)), squares += squared(v[k]);
    Complex image = scaled(direction(v[0]), square_root(squares));
    v[0] = plus(v[0], image);
    Real weight = ratio(2.0, squared(v[0]) + squared(v[1]) + squared(v[2]));
    sync();
    if (column < side) SHARED_OUT(k, 0u, it.count) put(it.first + k, column, scaled(image, k == 0u ? -from_one(size) : Real(0)));

    // Without vectors, only the block that is still being worked on matters.
    bool is_whole = HAS_VECTORS || phase == REDUCING;
    for (uint by_columns = 0u; by_columns < 2u; by_columns++) {
        uint first = by_columns == 0u ? it.from_column : is_whole ? 0u : low;
        uint last = by_columns == 0u ? (is_whole ? side : end) : it.to_row;
        SHARED_OUT(item, first, last + (HAS_VECTORS ? by_columns * side : 0u)) {
            uint line = item < last ? item : item - last + Z;
            uint start = by_columns == 0u ? place(it.first, line) : place(line, it.first), stride = by_columns == 0u ? side : 1u;
            Complex y[3], total = ZERO;
            [[unroll]] for (uint k = 0u; k < 3u; k++) {
                y[k] = LOAD(work, start + min(k, it.count - 1u) * stride);
                total = plus_times(total, conjugate(v[k]), y[k]);
            }
            total = scaled(total, weight);
            [[unroll]] for (uint k = 0u; k < 3u; k++) if (k < it.count) STORE(work, start + k * stride, minus_times(y[k], v[k], total));
        }
        sync();
        [[unroll]] for (uint k = 0u; k < 3u; k++) v[k] = conjugate(v[k]);
    }
}

Reflection of_column(uint column, uint first, uint count, uint to_row) {
    Complex third = count > 2u ? at(first + 2u, column) : ZERO;
    return Reflection(Complex[3](at(first, column), at(first + 1u, column), third), first, count, column + 1u, to_row);
}

Complex complex_root(Complex z) {
    Real length = times(z, conjugate(direction(z))).re, major = square_root((length + abs(z.re)) * 0.5);
    Real minor = is_zero(major) ? major : ratio(z.im, 2.0 * major);
    return z.re < 0.0 ? Complex(minor, major) : Complex(major, minor);
}

// Those of the last two rows and columns. The second is the nearer to the corner.
void last_eigenvalues(bool is_unusual, out Complex first, out Complex second, out Complex gap) {
    Complex top = at(end - 2u, end - 2u), b = at(end - 2u, end - 1u), c = at(end - 1u, end - 2u), corner = at(end - 1u, end - 1u);
    if (is_unusual) {  // any other shifts break a cycle
        c = REAL(size_of(c) + size_at(end - 2u, end - 3u));
        top = corner = plus_scaled(corner, c, tries % 20u == 0u ? Real(-0.6) : Real(0.75));
        b = scaled(c, -0.4375);
    }
    Complex half_gap = scaled(minus(top, corner), 0.5);
    Real size = max(size_of(half_gap), max(size_of(b), size_of(c)));
    half_gap = scaled(half_gap, to_one(size));
    Complex crossed = times(scaled(b, to_one(size)), scaled(c, to_one(size))), root = complex_root(plus_times(crossed, half_gap, half_gap));
    gap = plus(half_gap, times(root, conjugate(half_gap)).re < 0.0 ? negated(root) : root);
    second = is_zero(gap) ? corner : plus_scaled(corner, over(crossed, gap), -from_one(size));
    gap = scaled(gap, from_one(size));
    first = plus(corner, gap);
    if (IS_REAL && !is_zero(first.im)) second = conjugate(first);
}

// Towards the first column of (h - first) (h - second).
Reflection of_shifts(Complex first, Complex second) {
    if (!IS_REAL || is_zero(first.im)) first = second;
    Complex a = minus(at(low, low), first), d = minus(at(low, low), second), c = at(low + 1u, low);
    Real scale = to_one(max(size_of(d), size_of(c)));
    c = scaled(c, scale);
    Complex x = plus_times(times(a, scaled(d, scale)), c, at(low, low + 1u));
    Complex y = times(c, plus(a, minus(at(low + 1u, low + 1u), second)));
    if (IS_REAL) x.im = y.im = 0.0;
    return Reflection(Complex[3](x, y, times(c, at(low + 2u, low + 1u))), low, 3u, low, min(low + 4u, end));
}

// The first row of the last block that has nothing to its left.
uint last_block() {
    uint row = end - 1u;
    for (; row > 0u; row--) {
        Real beside = tries < 20u ? size_at(row, row) + size_at(row - 1u, row - 1u) : Real(1);
        if (size_at(row, row - 1u) <= max(EPSILON * beside, TINY)) break;
    }
    return row;
}

void finish_values() {
    SHARED_OUT(i, 0u, side) STORE(values, TEAM_NUMBER * side + i, scaled(at(i, i), from_one(norm)));
    enter(HAS_VECTORS ? SUBSTITUTING : DONE, side - 1u);
}

// Returns its cost.
uint step_to_triangle() {
    Reflection it;
    Complex first, second, gap;
    uint column = side, cost = short_step;
    bool splits = false;
    if (phase == REDUCING) {  // column `low`, upwards from above row `index`
        if (low + 2u >= end) return end = side, enter(DEFLATING, 0u), cost;
        uint count = min(index - low - 1u, 3u);
        it = of_column(column = low, index - count, count, end);
        index -= count - 1u;
        if (index == low + 2u) low++, index = end;
    } else if (phase == CHASING) {  // the bulge that the shifts made, down and out
        it = of_column(column = index - 1u, index, min(end - index, 3u), min(index + 4u, end));
        if (++index + 1u == end) phase = DEFLATING;
    } else {
        if (end == 0u) return finish_values(), cost;
        low = last_block();
        cost += end - low;
        sync();
        if (low > 0u && LANE == 0u) put(low, low - 1u, ZERO);
        if (low + 1u == end) return end--, tries = 0u, cost;
        splits = low + 2u == end;
        last_eigenvalues(!splits && ++tries % 10u == 0u, first, second, gap);
        if (splits) it = Reflection(Complex[3](gap, at(low + 1u, low), ZERO), low, 2u, low, end);
        else it = of_shifts(first, second), phase = CHASING, index = low + 1u;
    }
    reflect_rows(it, column);
    if (!splits) return cost;
    if (LANE == 0u) put(low, low, first), put(low + 1u, low, ZERO), put(low + 1u, low + 1u, second);
    return end = low, tries = 0u, cost;
}
