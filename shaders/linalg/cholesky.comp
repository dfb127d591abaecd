#version 450
// The Cholesky factor of a small matrix, from its lower triangle.
#define SPARE_ROWS 0u
#define FAULTS_BINDING 2
#include "faults.glsl"
#include "tile.glsl"

layout(binding = 0) readonly buffer A { Real a[]; };
layout(binding = 1) writeonly buffer Factor { Real factor[]; };

layout(push_constant) uniform Push {
    uvec4 a_map, factor_map;
    uint teams, side, site;
};

void main() {
    if (TEAM_NUMBER >= teams) return;
    EACH_ELEMENT(side) put(ROW, COLUMN, ROW < COLUMN ? ZERO : LOAD(a, place_in(a_map, TEAM_NUMBER, ROW, COLUMN)));
    sync();
    for (uint j = 0u; j < side; j++) {
        SHARED_OUT(i, j, side) {
            Complex value = at(i, j);
            for (uint k = 0u; k < j; k++) value = minus_times(value, at(i, k), conjugate(at(j, k)));
            put(i, j, value);
        }
        sync();
        Real corner = at(j, j).re, root = square_root(corner);
        if (corner <= 0.0 && LANE == 0u) REFUSE();
        sync();
        SHARED_OUT(i, j, side) put(i, j, i == j ? REAL(root) : divided(at(i, j), root));
        sync();
    }
    EACH_ELEMENT(side) STORE(factor, place_in(factor_map, TEAM_NUMBER, ROW, COLUMN), at(ROW, COLUMN));
}
