#version 450
// A reduction pass over the last axis. A team of neighbouring invocations reads each row, and
// then one invocation per four rows merges their teams' states and stores the quad.
#include "finish.glsl"

layout(push_constant) uniform Push {
    uint rows;
    uint row_length;
    uint team_bits;  // log2 of a team's size, which is at most a quarter of the workgroup
    uint count;
    Reading reading;
    Writing writing;
};

shared uint values[WORKGROUP];
shared uint extras[WORKGROUP];

State shared_states(uvec4 at) {
    uvec4 extra = PAIRED ? uvec4(extras[at.x], extras[at.y], extras[at.z], extras[at.w]) : uvec4(0);
    return State(uvec4(values[at.x], values[at.y], values[at.z], values[at.w]), extra);
}

void main() {
    uint local = gl_LocalInvocationID.x, team = 1u << team_bits;
    uint first_row = flat_workgroup() * (WORKGROUP >> team_bits);
    uint start = min(first_row + (local >> team_bits), rows - 1u) * row_length;
    State state = no_state();
    for (uint place = 4u * (local & (team - 1u)); place < row_length; place += 4u * team) {
        uvec4 places = place + LANES;
        State next = load_state(start + min(places, row_length - 1u), places, reading);
        state = merge(state, only_where(lessThan(places, uvec4(row_length)), next));
    }
    state = merge_lanes(state);
    values[local] = state.value.x;
    if (PAIRED) extras[local] = state.extra.x;
    barrier();

    if (4u * local * team >= WORKGROUP || first_row + 4u * local >= rows) return;
    uvec4 leaders = (4u * local + LANES) << team_bits;
    state = no_state();
    for (uint member = 0u; member < team; member++) {
        state = merge(state, shared_states(leaders + member));
    }
    store_state(first_row / 4u + local, state, uvec4(count), reading.flip, writing);
}
