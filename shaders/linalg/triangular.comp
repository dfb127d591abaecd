#version 450
// Solves a x = b by substitution, from a's lower triangle. An invocation has one column of x.
#include "divide.glsl"
#include "teams.glsl"

layout(constant_id = 2) const uint BLOCK = 1;  // rows that share each load of x
layout(constant_id = 3) const bool IS_UNIT = false;  // whether the diagonal is ones, and unread

layout(binding = 0) readonly buffer A { Real a[]; };
layout(binding = 1) readonly buffer B { Real b[]; };
layout(binding = 2) buffer X { Real x[]; };

layout(push_constant) uniform Push {
    uvec4 a_map, b_map;
    Divisor shares;  // the teams for each matrix
    uint teams, side, columns;
};

#define EACH_ROW(i) [[unroll]] for (uint i = 0u; i < BLOCK; i++)
#define ROW(i) min(top + i, side - 1u)  // those past the end repeat the last

void main() {
    uint matrix = TEAM_NUMBER, column = peel(matrix, shares) * TEAM + LANE;
    if (TEAM_NUMBER >= teams || column >= columns) return;
    uint start = matrix * side * columns + column;
    for (uint top = 0u; top < side; top += BLOCK) {
        Complex values[BLOCK];
        EACH_ROW(i) values[i] = LOAD(b, place_in(b_map, matrix, ROW(i), column));
        for (uint k = 0u; k < top; k++) {
            Complex known = LOAD(x, start + k * columns);
            EACH_ROW(i) values[i] = minus_times(values[i], LOAD(a, place_in(a_map, matrix, ROW(i), k)), known);
        }
        EACH_ROW(i) {
            EACH_ROW(k) if (k < i) values[i] = minus_times(values[i], LOAD(a, place_in(a_map, matrix, ROW(i), ROW(k))), values[k]);
            if (!IS_UNIT) values[i] = over(values[i], LOAD(a, place_in(a_map, matrix, ROW(i), ROW(i))));
            if (top + i < side) STORE(x, start + ROW(i) * columns, values[i]);
        }
    }
}
