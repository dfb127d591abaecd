#version 450
// QR of a few columns by Householder's reflections, with LAPACK's signs. Reflection j is
// I - tau v v*, where v is 1 in row j, and below that is kept in column j.
#include "teams.glsl"

layout(constant_id = 2) const uint ACROSS = 1;  // the team's invocations side by side
const uint DOWN = TEAM / ACROSS;

layout(binding = 0) readonly buffer A { Real a[]; };
layout(binding = 1) coherent buffer Packed { Real packed_rows[]; };  // R and the vectors, and then a row of taus
layout(binding = 2) coherent buffer Q { Real q[]; };
layout(binding = 3) writeonly buffer R { Real r[]; };

layout(push_constant) uniform Push {
    uvec4 a_map;
    uint teams, rows, columns, q_columns, r_rows;
};

shared Complex dots[TEAM];

uint place(bool in_q, uint row, uint column) {
    return in_q ? (TEAM_NUMBER * rows + row) * q_columns + column : (TEAM_NUMBER * (rows + 1u) + row) * columns + column;
}

Complex at(bool in_q, uint row, uint column) {
    return in_q ? LOAD(q, place(true, row, column)) : LOAD(packed_rows, place(false, row, column));
}

void put(bool in_q, uint row, uint column, Complex value) {
    if (in_q) STORE(q, place(true, row, column), value)
    else STORE(packed_rows, place(false, row, column), value)
}

Complex vector(uint j, uint row) { return row == j ? ONE : at(false, row, j); }

#define EACH_ROW(first) for (uint row = (first) + LANE / ACROSS; row < rows; row += DOWN)

void apply_reflection(bool in_q, uint j, Complex tau, uint first, uint end) {
    for (; first < end; first += ACROSS) {
        uint column = first + LANE % ACROSS;
        Complex total = ZERO;
        if (column < end) EACH_ROW(j) total = plus_times(total, conjugate(vector(j, row)), at(in_q, row, column));
        if (DOWN > 1u) {
            dots[LANE] = total;
            sync();
            total = ZERO;
            for (uint other = LANE % ACROSS; other < TEAM; other += ACROSS) total = plus(total, dots[other]);
        }
        total = times(tau, total);
        if (column < end) EACH_ROW(j) put(in_q, row, column, minus_times(at(in_q, row, column), vector(j, row), total));
        sync();
    }
}

// Turns column j into its reflection, and returns that one's tau.
Complex reflection(uint j) {
    Complex head = at(false, j, j);
    Real below = 0.0, squares = 0.0;
    SHARED_OUT(row, j + 1u, rows) below = max(below, size_of(at(false, row, j)));
    below = team_max(below);
    Real size = max(below, size_of(head)), scale = to_one(size);
    SHARED_OUT(row, j + 1u, rows) squares += squared(scaled(at(false, row, j), scale));
    squares = team_sum(squares);
    if (is_zero(below + squares + abs(head.im))) return ZERO;
    head = scaled(head, scale);
    Real length = square_root(squares + squared(head)), corner = has_sign(head.re) ? length : -length;
    Complex gap = minus(head, REAL(corner)), inverse = over(ONE, gap);
    SHARED_OUT(row, j + 1u, rows) put(false, row, j, times(scaled(at(false, row, j), scale), inverse));
    if (LANE == 0u) put(false, j, j, REAL(corner * from_one(size)));
    return divided(gap, -corner);
}

void main() {
    if (TEAM_NUMBER >= teams) return;
    for (uint column = LANE % ACROSS; column < max(columns, q_columns); column += ACROSS) EACH_ROW(0u) {
        if (column < columns) put(false, row, column, LOAD(a, place_in(a_map, TEAM_NUMBER, row, column)));
        if (column < q_columns) put(true, row, column, REAL(Real(uint(row == column))));
    }
    sync();
    uint steps = min(rows, columns);
    for (uint j = 0u; j < columns; j++) {
        Complex tau = j < steps ? reflection(j) : ZERO;
        if (LANE == 0u) put(false, rows, j, tau);
        sync();
        if (!is_zero(tau)) apply_reflection(false, j, conjugate(tau), j + 1u, columns);
    }
    for (uint j = steps - 1u; j < steps; j--) apply_reflection(true, j, at(false, rows, j), j, q_columns);
    SHARED_OUT(item, 0u, r_rows * columns) {
        uint row = item / columns, column = item % columns;
        STORE(r, TEAM_NUMBER * r_rows * columns + item, row > column ? ZERO : at(false, row, column));
    }
}
