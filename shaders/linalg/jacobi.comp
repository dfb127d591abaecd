#version 450
// Makes a small square matrix diagonal by rotations from both sides: u* a v. That gives its singular
// values or, if it is Hermitian and so u = v, its eigenvalues. A round rotates disjoint pairs of rows
// and of columns at once, and in a sweep of rounds every pair meets.
#define SPARE_ROWS 4u  // a pair's left and right rotation, in its own two columns
#define FAULTS_BINDING 3
#include "faults.glsl"
#include "tile.glsl"
#include "rotations.glsl"

layout(constant_id = 3) const bool IS_HERMITIAN = false;  // then only its lower triangle is read
layout(constant_id = 4) const bool HAS_VECTORS = false;
// Part of a larger matrix, whose size is about 1. A few sweeps give u* and v*, in no order.
layout(constant_id = 5) const bool IS_BLOCK = false;
const uint SIDES = HAS_VECTORS ? 2u - uint(IS_HERMITIAN) : 0u;

layout(binding = 0) readonly buffer A { Real a[]; };
layout(binding = 1) writeonly buffer Values { Real values[]; };
layout(binding = 2) coherent buffer Vectors { Real vectors[]; };  // each u, and then each v*

layout(push_constant) uniform Push {
    uvec4 a_map;
    uint teams, side, sweeps, site;
};

#define EVEN (side + side % 2u)  // a row and a column of zeros fill it up

uint in_vectors(uint which, uint row, uint column) { return ((which * teams + TEAM_NUMBER) * side + row) * side + column; }

Four four_at(uvec2 rows, uvec2 columns) {
    return Four(at(rows.x, columns.x), at(rows.x, columns.y), at(rows.y, columns.x), at(rows.y, columns.y));
}

void put_four(uvec2 rows, uvec2 columns, Four m) {
    put(rows.x, columns.x, m.a);
    put(rows.x, columns.y, m.b);
    put(rows.y, columns.x, m.c);
    put(rows.y, columns.y, m.d);
}

uvec2 rotation_rows(uint which) { return SIDE + 2u * which * uint(!IS_HERMITIAN) + uvec2(0, 1); }

// As in a tournament: the last player stays, and the others move round a circle.
uvec2 pair(uint stage, uint number) {
    uint circle = EVEN - 1u;
    uvec2 both = stage + uvec2(number, circle - number);
    both -= circle * uvec2(greaterThanEqual(both, uvec2(circle)));
    return uvec2(both.x, number == 0u ? circle : both.y);
}

// _ops/linalg/jacobi.py has the same test for blocks.
bool matters(Complex off, Complex first, Complex second) {
    Real beside = max(size_of(first), size_of(second));
    return size_of(off) > EPSILON * (IS_BLOCK ? max(Real(JACOBI_SLACK) * beside, 1.0) : max(0.5 * beside, EPSILON));
}

bool is_diagonal() {
    Real found = 0.0;
    EACH_ELEMENT(side) if (ROW != COLUMN && matters(at(ROW, COLUMN), at(ROW, ROW), at(COLUMN, COLUMN))) found = 1.0;
    return is_zero(team_max(found));
}

void choose_rotations(uvec2 both) {
    Four m = four_at(both, both), left = IDENTITY, right = IDENTITY;
    if (matters(m.b, m.a, m.d) || matters(m.c, m.a, m.d)) {
        Real size = size_of(m);
        m = scaled(m, to_one(size));
        if (!IS_HERMITIAN) left = polar_factor(m), m = times(adjoint(left), m);
        right = jacobi_rotation(m);
        if (!IS_HERMITIAN) left = times(left, right);
        put_four(both, both, scaled(m, from_one(size)));
    }
    if (!IS_HERMITIAN) put_four(rotation_rows(0u), both, left);
    put_four(rotation_rows(1u), both, right);
}

void rotate(uint stage) {
    uint pairs = EVEN / 2u;
    SHARED_OUT(number, 0u, pairs) choose_rotations(pair(stage, number));
    sync();
    SHARED_OUT(item, 0u, pairs * (SIDE / 2u)) {
        uint down = item / (SIDE / 2u), across = item % (SIDE / 2u);
        if (across >= pairs) continue;
        uvec2 rows = pair(stage, down), columns = pair(stage, across);
        Four right = four_at(rotation_rows(1u), columns);
        if (down != across) put_four(rows, columns, times(adjoint(four_at(rotation_rows(0u), rows)), times(four_at(rows, columns), right)));
        if (columns.y == side) continue;
        [[unroll]] for (uint which = 0u; which < SIDES; which++) {
            Four by = which + 1u < SIDES ? four_at(rotation_rows(0u), columns) : right;
            [[unroll]] for (uint half_of = 0u; half_of < 2u; half_of++) {
                uint row = 2u * down + half_of;
                if (row >= side) continue;
                uvec2 places = in_vectors(which, row, 0u) + columns;
                Complex first = LOAD(vectors, places.x), second = LOAD(vectors, places.y);
                STORE(vectors, places.x, plus_times(times(first, by.a), second, by.c));
                STORE(vectors, places.y, plus_times(times(first, by.b), second, by.d));
            }
        }
    }
    sync();
}

Complex element(uint row, uint column) {
    if (max(row, column) == side) return ZERO;
    bool is_mirrored = IS_HERMITIAN && row < column;
    Complex z = LOAD(a, place_in(a_map, TEAM_NUMBER, is_mirrored ? column : row, is_mirrored ? row : column));
    return Complex(z.re, IS_HERMITIAN && row == column ? Real(0) : is_mirrored ? -z.im : z.im);
}

// The spare rows get each value, its rank, and the direction that u's column takes over from it.
void rank_values(Real scale) {
    SHARED_OUT(i, 0u, side) {
        Complex turn = IS_HERMITIAN || IS_BLOCK ? ONE : direction(at(i, i));
        Real value = times(at(i, i), conjugate(turn)).re;
        put(SIDE, i, REAL(IS_HERMITIAN ? value : abs(value)));
        put(SIDE + 2u, i, turn);
    }
    sync();
    SHARED_OUT(i, 0u, side) {
        Real own = at(SIDE, i).re;
        uint rank = IS_BLOCK ? i : 0u;
        for (uint j = 0u; !IS_BLOCK && j < side; j++) {
            Real other = at(SIDE, j).re;
            rank += uint((IS_HERMITIAN ? other < own : other > own) || other == own && j < i);
        }
        put(SIDE + 1u, i, REAL(Real(rank)));
        values[TEAM_NUMBER * side + rank] = own * scale;
    }
}

// Its lengths have drifted by a rounding for each rotation.
void finish_vectors(uint which) {
    sync();
    EACH_ELEMENT(side) put(ROW, COLUMN, LOAD(vectors, in_vectors(which, ROW, COLUMN)));
    sync();
    SHARED_OUT(column, 0u, side) {
        Real squares = 0.0;
        for (uint row = 0u; row < side; row++) squares += squared(at(row, column));
        Complex factor = divided(which == 0u ? at(SIDE + 2u, column) : ONE, square_root(squares));
        uint rank = uint(at(SIDE + 1u, column).re);
        for (uint row = 0u; row < side; row++) {
            Complex z = times(at(row, column), factor);
            if (IS_BLOCK || which == 1u) STORE(vectors, in_vectors(which, rank, row), conjugate(z))
            else STORE(vectors, in_vectors(which, row, rank), z)
        }
    }
}

void main() {
    if (TEAM_NUMBER >= teams) return;
    Real size = 1.0, unfit = 0.0;
    if (!IS_BLOCK) {
        size = 0.0;
        EACH_ELEMENT(side) {
            Complex z = element(ROW, COLUMN);
            if (is_finite(z)) size = max(size, size_of(z));
            else unfit = 1.0;
        }
        size = team_max(size);
        unfit = team_max(unfit);
    }
    EACH_ELEMENT(EVEN) put(ROW, COLUMN, is_zero(unfit) ? scaled(element(ROW, COLUMN), to_one(size)) : ZERO);
    for (uint which = 0u; which < SIDES; which++) {
        EACH_ELEMENT(side) STORE(vectors, in_vectors(which, ROW, COLUMN), REAL(Real(uint(ROW == COLUMN))));
    }
    sync();
    uint sweep = 0u;
    for (; sweep < sweeps; sweep++) {
        if (is_diagonal()) break;
        for (uint stage = 0u; stage + 1u < EVEN; stage++) rotate(stage);
    }
    if (!IS_BLOCK && LANE == 0u && (sweep == sweeps || !is_zero(unfit))) REFUSE();
    rank_values(from_one(size));
    for (uint which = 0u; which < SIDES; which++) finish_vectors(which);
}
