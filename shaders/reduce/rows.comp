#version 450
// A reduction pass over the last axis. A team of neighbouring invocations reads each row, and
// then one invocation per four rows merges their teams' states and stores the quad.
#include "subgroups.glsl"
#include "finish.glsl"

// Whether elements narrower than a word are read 16 bytes at a time. ALIGNED is then about those.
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
    // Where lanes are loaded one by one, neighbours take neighbouring elements.
    uvec4 first = ALIGNED ? 4u * member + LANES : member + team * LANES;
    for (uvec4 places = first; places.x < row_length; places += 4u * team) {
        State next = load_state(start + min(places, row_length - 1u), places, reading);
        state = merge(state, only_where(lessThan(places, uvec4(row_length)), next));
    }
    return state;
}

// Rows may start anywhere. Whole vectors are read all the same, and what lies outside is dropped.
State fold_vectors(uint start, uint member, uint team) {
    const uint PER_WORD = 4u / BYTES_OF(TYPE), PER_VECTOR = 4u * PER_WORD;
    uint lead = ALIGNED ? 0u : start % PER_VECTOR;
    State state = no_state();
    for (uint place = PER_VECTOR * member; place < lead + row_length; place += PER_VECTOR * team) {
#ifndef CHAINED
        uvec4 words = to_words(source_vectors[(start + place) / PER_VECTOR]);
#endif
        for (uint quad = 0u; quad < PER_WORD; quad++) {
            uvec4 places = place - lead + 4u * quad + LANES;
#ifdef CHAINED  // only ever ALIGNED
            State next = state_of(load_elements(start + places), places, reading);
#else
            State next = state_of(unpack_lanes(words, TYPE), places, reading);
            words = BYTES_OF(TYPE) == 1u ? words.yzwx : words.zwxy;
#endif
            state = merge(state, ALIGNED ? next : only_where(lessThan(places, uvec4(row_length)), next));
        }
    }
    return state;
}

void main() {
    uint local = local_index(), team = 1u << team_bits;
    uint first_row = flat_workgroup() * (WORKGROUP >> team_bits);
    uint start = min(first_row + (local >> team_bits), rows - 1u) * row_length;
    uint member = local & (team - 1u);
    State state = PACKED ? fold_vectors(start, member, team) : fold_quads(start, member, team);
    state = merge_lanes(state);
    for (uint apart = 1u; apart < min(team, SUBGROUP); apart *= 2u) {
        State other = State(from_neighbour(state.value.xxxx, apart), from_neighbour(state.extra.xxxx, apart));
        state = merge(state, other);
    }
    values[local] = state.value.x;
    if (PAIRED) extras[local] = state.extra.x;
    barrier();

    if (4u * local * team >= WORKGROUP || first_row + 4u * local >= rows) return;
    uvec4 leaders = (4u * local + LANES) << team_bits;
    state = no_state();
    for (uint i = 0u; i < team; i += SUBGROUP) state = merge(state, shared_states(leaders + i));
    store_state(first_row / 4u + local, state, uvec4(count), reading.flip, writing);
}
