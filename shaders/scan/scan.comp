#version 450
// The running fold along each segment.
#include "segments.glsl"

// Whether each segment starts from the state of the chunks before it.
layout(constant_id = 21) const bool CARRIED = false;

layout(binding = 2) readonly buffer Carries { uint carries[]; };

State lane_of(State state, uint lane) {
    return State(uvec4(state.value[lane]), uvec4(state.extra[lane]));
}

// Each lane takes the state of the lane before it.
State delayed(State state) {
    return only_where(bvec4(LANES), State(state.value.xxyz, state.extra.xxyz));
}

State running_lanes(State state) {
    state = merge(state, only_where(bvec4(LANES & 1u), State(state.value.xxzz, state.extra.xxzz)));
    return merge(state, only_where(bvec4(LANES & 2u), lane_of(state, 1u)));
}

void store(Segment segment, uint place, State state) {
    if (segment.number >= segments || place >= result_length) return;
    uvec4 indices = indices_at(segment, place + LANES, result_length);
    if (ALIGNED) {
        store_state(indices.x / 4u, state, uvec4(0), reading.flip, writing);
        return;
    }
    // A 64-bit scan's states are its results.
    uvec4 lanes = BYTES_OF(OUT_TYPE) == 8u ? state.value : result_of(state, uvec4(0), reading.flip, writing);
    [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
        if (place + lane >= result_length) continue;
        if (FINISH == FINISH_STATE) store_one_state(indices[lane], state, lane);
        else store_element(result_elements, indices[lane], uvec2(lanes[lane], state.extra[lane]), OUT_TYPE);
    }
}

void main() {
    Segment segment = own_segment();
    State carry = no_state();
    if (CARRIED) {
        uint at = min(segment.number, segments - 1u);
        carry = State(uvec4(carries[at]), uvec4(PAIRED ? carries[carry_extras + at] : 0u));
    }
    for (uint done = 0u; done < rounds; done++) {
        uint first = segment.place;
        State quads[QUADS], totals = no_state();  // a lane of totals for each quad
        [[unroll]] for (uint quad = 0u; quad < QUADS; quad++) {
            quads[quad] = running_lanes(next_quad(segment));
            totals.value[quad] = quads[quad].value.w;
            totals.extra[quad] = quads[quad].extra.w;
        }
        State before = team_prefix(totals, segment.member);
        totals = running_lanes(totals);
        before = merge(carry, merge(delayed(totals), before));
        [[unroll]] for (uint quad = 0u; quad < QUADS; quad++) {
            store(segment, first + (4u * quad << team_bits), merge(lane_of(before, quad), quads[quad]));
        }
        carry = merge(carry, lane_of(totals, QUADS - 1u));
    }
}
