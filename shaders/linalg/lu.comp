#version 450
// The LU factors of a few columns, however long.
#include "teams.glsl"

layout(constant_id = 2) const uint BLOCK = 1;

layout(binding = 0) readonly buffer A { Real a[]; };
layout(binding = 1) coherent buffer Factors { Real factors[]; };
layout(binding = 2) coherent buffer Order { uint order[]; };  // the row of `a` that each row stands for
layout(binding = 3) writeonly buffer Signs { int signs[]; };   // of those permutations

layout(push_constant) uniform Push {
    uvec4 a_map;
    uint teams, rows, columns;
};

int parity = 1;

Complex at(uint row, uint column) { return LOAD(factors, (TEAM_NUMBER * rows + row) * columns + column); }
void put(uint row, uint column, Complex value) { STORE(factors, (TEAM_NUMBER * rows + row) * columns + column, value); }

void exchange(uint first, uint second) {
    uint start = TEAM_NUMBER * rows, was = order[start + first];
    order[start + first] = order[start + second];
    order[start + second] = was;
    parity = -parity;
}

#include "elimination.glsl"

void main() {
    if (TEAM_NUMBER >= teams) return;
    SHARED_OUT(row, 0u, rows) {
        order[TEAM_NUMBER * rows + row] = row;
        for (uint column = 0u; column < columns; column++) put(row, column, LOAD(a, place_in(a_map, TEAM_NUMBER, row, column)));
    }
    sync();
    eliminate(rows, columns);
    if (LANE == 0u) signs[TEAM_NUMBER] = parity;
}
