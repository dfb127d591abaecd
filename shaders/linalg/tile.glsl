// A team's matrix in shared memory. The shader defines SPARE_ROWS, which come after it.
#ifndef TILE_GLSL
#define TILE_GLSL

#include "teams.glsl"

layout(constant_id = 2) const uint SIDE = 2;
const uint TEAMS = WORKGROUP / TEAM;
const uint PITCH = SIDE + uint(TEAM > 1u);  // odd, so that a column lies in many banks

shared Real tile[(SIDE + SPARE_ROWS) * PITCH * TEAMS * (1u + uint(IS_COMPLEX))];

uint in_tile(uint row, uint column) { return (row * PITCH + column) * TEAMS + gl_LocalInvocationID.x / TEAM % TEAMS; }
Complex at(uint row, uint column) { return LOAD(tile, in_tile(row, column)); }
void put(uint row, uint column, Complex value) { STORE(tile, in_tile(row, column), value); }

#define EACH_ELEMENT(side) SHARED_OUT(item, 0u, (side) * SIDE) if (item % SIDE < (side))
#define ROW (item / SIDE)
#define COLUMN (item % SIDE)

#endif
