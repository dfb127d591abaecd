#version 450
// A reduction pass over the last axis. A team of neighbouring invocations reads each row, and
// then one invocation per four rows merges their teams' states and stores the quad.
#include "finish.glsl"

// Whether elements are narrower than a word, and rows are whole 16-byte vectors of them.
layout(constant_id = 8) const bool PACKED = false;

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

State fold_quads(uint start, uint member, uint team) {
    State state = no_state();
    for (uint place = 4u * member; place < row_length; place += 4u * team) {
        uvec4 places = place + LANES;
        State next = load_state(start + min(places, row_length - 1u), places, reading);
        state = merge(state, only_where(lessThan(places, uvec4(row_length)), next));
    }
    return state;
}

State fold_vectors(uint start, uint member, uint team) {
    const uint PER_WORD = 4u / BYTES_OF(TYPE), PER_VECTOR = 4u * PER_WORD;
    State state = no_state();
    for (uint place = PER_VECTOR * member; place < row_length; place += PER_VECTOR * team) {
        uvec4 words = to_words(source_vectors[(start + place) / PER_VECTOR]);
        for (uint i = 0u; i < PER_WORD; i++) {
            uvec4 lanes = extend(words >> (8u * BYTES_OF(TYPE) * i), TYPE);
            state = merge(state, state_of(lanes, place + PER_WORD * LANES + i, reading));
        }
    }
    return state;
}

void main() {
    uint local = gl_LocalInvocationID.x, team = 1u << team_bits;
    uint first_row = flat_workgroup() * (WORKGROUP >> team_bits);
    uint start = min(first_row + (local >> team_bits), rows - 1u) * row_length;
    uint member = local & (team - 1u);
    State state = PACKED ? fold_vectors(start, member, team) : fold_quads(start, member, team);
    state = merge_lanes(state);
    values[local] = state.value.x;
    if (PAIRED) extras[local] = state.extra.x;
    barrier();

    if (4u * local * team >= WORKGROUP || first_row + 4u * local >= rows) return;
    uvec4 leaders = (4u * local + LANES) << team_bits;
    state = no_state();
    for (uint i = 0u; i < team; i++) state = merge(state, shared_states(leaders + i));
    store_state(first_row / 4u + local, state, uvec4(count), reading.flip, writing);
}
