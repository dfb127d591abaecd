// A team works on one matrix. It is a workgroup, or for tiny matrices one invocation.
#ifndef LINALG_TEAMS_GLSL
#define LINALG_TEAMS_GLSL
#extension GL_EXT_control_flow_attributes : require

#include "grid.glsl"
#include "linalg_codes.glsl"
#include "scalars.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint TEAM = 1;

#define LANE (TEAM > 1u ? gl_LocalInvocationID.x : 0u)
#define TEAM_NUMBER (TEAM > 1u ? flat_workgroup() : flat_invocation())
#define SHARED_OUT(i, first, end) for (uint i = (first) + LANE; i < (end); i += TEAM)

// `map` is where an operand starts, and the strides of its matrices, rows and columns.
uint place_in(uvec4 map, uint matrix, uint row, uint column) {
    return map.x + matrix * map.y + row * map.z + column * map.w;
}

void sync() {
    if (TEAM == 1u) return;
    groupMemoryBarrier();
    barrier();
}

shared Real team_values[TEAM];
shared uint team_places[TEAM];

Real team_sum(Real value) {
    if (TEAM == 1u) return value;
    for (uint apart = TEAM / 2u; apart > 0u; apart /= 2u) {
        if (LANE / apart == 1u) team_values[LANE] = value;
        sync();
        if (LANE < apart) value += team_values[LANE + apart];
    }
    if (LANE == 0u) team_values[0] = value;
    sync();
    return team_values[0];
}

// The largest value, and its place. Of equal ones, the first.
Real team_max_at(Real value, inout uint place) {
    if (TEAM == 1u) return value;
    for (uint apart = TEAM / 2u; apart > 0u; apart /= 2u) {
        if (LANE / apart == 1u) team_values[LANE] = value, team_places[LANE] = place;
        sync();
        if (LANE >= apart) continue;
        Real other = team_values[LANE + apart];
        uint its_place = team_places[LANE + apart];
        if (other > value || other == value && its_place < place) value = other, place = its_place;
    }
    if (LANE == 0u) team_values[0] = value, team_places[0] = place;
    sync();
    place = team_places[0];
    return team_values[0];
}

Real team_max(Real value) {
    uint unused = 0u;
    return team_max_at(value, unused);
}

#endif
