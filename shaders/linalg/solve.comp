#version 450
// Solves a x = b for a small a. A team takes some columns of b, and each invocation one at a time.
#define SPARE_ROWS 1u  // the row of `a` that each row stands for
#define FAULTS_BINDING 3
#include "divide.glsl"
#include "faults.glsl"
#include "tile.glsl"

layout(constant_id = 3) const bool INVERTS = false;  // whether b is the identity, and unread
const uint BLOCK = 1u;

layout(binding = 0) readonly buffer A { Real a[]; };
layout(binding = 1) readonly buffer B { Real b[]; };
layout(binding = 2) buffer X { Real x[]; };

layout(push_constant) uniform Push {
    uvec4 a_map, b_map;
    Divisor shares;  // the teams for each matrix
    uint teams, side, columns, share, site;
};

void exchange(uint first, uint second) {
    Complex was = at(SIDE, first);
    put(SIDE, first, at(SIDE, second));
    put(SIDE, second, was);
}

#include "elimination.glsl"

// `start` is the place of x's first row.
Complex substituted(Complex value, uint row, uint first, uint end, uint start) {
    for (uint k = first; k < end; k++) value = minus_times(value, at(row, k), LOAD(x, start + k * columns));
    return value;
}

void main() {
    uint matrix = TEAM_NUMBER, first = peel(matrix, shares) * share;
    if (TEAM_NUMBER >= teams) return;
    EACH_ELEMENT(side) put(ROW, COLUMN, LOAD(a, place_in(a_map, matrix, ROW, COLUMN)));
    SHARED_OUT(row, 0u, side) put(SIDE, row, REAL(Real(row)));
    sync();
    eliminate(side, side);
    SHARED_OUT(row, 0u, side) if (site != 0u && is_zero(at(row, row))) REFUSE();
    SHARED_OUT(column, first, min(first + share, columns)) {
        uint start = matrix * side * columns + column;
        for (uint row = 0u; row < side; row++) {
            uint origin = uint(at(SIDE, row).re);
            Complex given = INVERTS ? REAL(Real(uint(origin == column))) : LOAD(b, place_in(b_map, matrix, origin, column));
            STORE(x, start + row * columns, substituted(given, row, 0u, row, start));
        }
        for (uint row = side - 1u; row < side; row--) {
            Complex value = substituted(LOAD(x, start + row * columns), row, row + 1u, side, start);
            STORE(x, start + row * columns, over(value, at(row, row)));
        }
    }
}
