// The source is [outer, length, inner], and its lines are cut into chunks. A segment is one chunk
// of one line. A team of invocations walks it in rounds, in each of which a member takes QUADS
// quads, a team's width apart. Neighbouring invocations always read neighbouring memory.
#ifndef SEGMENTS_GLSL
#define SEGMENTS_GLSL

#extension GL_EXT_control_flow_attributes : require

#include "subgroups.glsl"
#include "../reduce/finish.glsl"
#include "elements.glsl"

layout(constant_id = 20) const uint QUADS = 4;

layout(binding = 1) buffer ResultElements { uint result_elements[]; };

layout(push_constant) uniform Push {
    Divisor inner;
    Divisor chunks;
    uint segments;
    uint across_bits;  // log2 of how many segments lie between a team's members
    uint team_bits;
    uint rounds;
    uint source_length;
    uint result_length;
    uint delay;  // 1 leaves each element out of its own result
    uint carry_extras;
    Reading reading;
    Writing writing;
};

struct Segment {
    uint number;  // past the end for idle invocations, which follow the last segment
    uint member;
    uint slab;
    uint column;
    uint place;  // of the member's next quad
};

Segment own_segment() {
    uint local = local_index(), member = bitfieldExtract(local, int(across_bits), int(team_bits));
    uint number = flat_workgroup() * (WORKGROUP >> team_bits);
    number += local >> team_bits >> across_bits << across_bits | local & (1u << across_bits) - 1u;
    uint slab = min(number, segments - 1u), column = peel(slab, inner), chunk = peel(slab, chunks);
    return Segment(number, member, slab, column, 4u * ((chunk * rounds * QUADS << team_bits) + member));
}

uvec4 indices_at(Segment segment, uvec4 places, uint line_length) {
    places = min(places, line_length - 1u);
    if (ALIGNED) return segment.slab * line_length + places;
    return (segment.slab * line_length + places) * inner.value + segment.column;
}

State next_quad(inout Segment segment) {
    uvec4 places = segment.place + LANES - (ALIGNED ? 0u : delay);
    segment.place += 4u << team_bits;
    State state = load_state(indices_at(segment, places, source_length), places, reading);
    return only_where(lessThan(places, uvec4(source_length)), state);
}

// Two of each, so that one barrier serves an exchange.
shared uvec4 values[2u * WORKGROUP];
shared uvec4 extras[PAIRED ? 2u * WORKGROUP : 1u];
uint turn = 0u;

State exchanged(State state, uint apart) {
    if (apart < SUBGROUP) {
        return State(from_neighbour(state.value, apart), from_neighbour(state.extra, apart));
    }
    turn ^= WORKGROUP;
    uint own = turn + local_index();
    values[own] = state.value;
    if (PAIRED) extras[own] = state.extra;
    barrier();
    return State(values[own ^ apart], PAIRED ? extras[own ^ apart] : state.extra);
}

// Lane by lane, what the members before this one hold. `state` becomes the whole team's.
State team_prefix(inout State state, uint member) {
    State before = no_state();
    for (uint bit = 0u; bit < team_bits; bit++) {
        State other = exchanged(state, 1u << across_bits + bit);
        before = merge(before, only_where(bvec4((member >> bit & 1u) != 0u), other));
        state = merge(state, other);
    }
    return before;
}

void store_one_state(uint index, State state, uint lane) {
    result_elements[index] = state.value[lane];
    if (PAIRED) result_elements[(writing.stored + 3u & ~3u) + index] = state.extra[lane];
}

#endif
