#version 450
// Softmax in one pass: a team holds its lines in registers while it finds their peaks and totals.
// A quad runs ALONG one line, or across four lines that are neighbours in memory.
#include "softmax.glsl"

layout(constant_id = 9) const bool ALONG = true;
layout(constant_id = 10) const uint TEAM = 1;  // a power of two
layout(constant_id = 11) const uint HELD = 1;  // room for this many quads per invocation
// A GPU needs constant loops to keep the quads in registers. Lavapipe takes seconds to compile
// those around barriers, so on a CPU they stay rolled and use `quads_each` of the room.
layout(constant_id = 12) const bool ROLLED = false;

layout(push_constant) uniform Push {
    uint lines;
    uint line_length;
    uint quads_each;
    Divisor inner;
    Weighing weighing;
};

const uint TEAMS = WORKGROUP / TEAM;
// Neighbouring invocations read neighbouring quads, which decides who shares a team.
const uint MEMBER_STRIDE = ALONG ? 1u : TEAMS;

shared uvec4 exchange[WORKGROUP];

uvec4 combine(uvec4 a, uvec4 b, bool peaks) {
    return peaks ? max(a, b) : merge(State(a, uvec4(0)), State(b, uvec4(0))).value;
}

// The peak or total over a team, the same bits for every member. Each round spans four times more.
uvec4 over_team(uvec4 own, bool peaks) {
    if (ALONG) {
        own = combine(own, own.zwxy, peaks);
        own = combine(own, own.yxwz, peaks);
    }
    uint local = gl_LocalInvocationID.x;
    for (uint span = 1u; span < TEAM; span *= 4u) {
        uint apart = span * MEMBER_STRIDE;
        exchange[local] = own;
        barrier();
        own = combine(own, exchange[local ^ apart], peaks);
        if (2u * span < TEAM) {
            uint far = local ^ (2u * apart);
            own = combine(own, combine(exchange[far], exchange[far ^ apart], peaks), peaks);
        }
        barrier();
        if (ALONG) own = own.xxxx;  // lets the driver drop three lanes
    }
    return own;
}

uvec4 places_of(uint held) {
    uint step = held * TEAM + (gl_LocalInvocationID.x / MEMBER_STRIDE) % TEAM;
    return ALONG ? 4u * step + LANES : uvec4(step);
}

void store_lanes(uvec4 indices, uvec4 lanes, bvec4 present) {
    if (ALIGNED) {
        if (present.x) store_quad(indices.x >> 2, lanes, OUT_TYPE);
        return;
    }
    // Only for 32-bit results, where each lane is a word of its own.
    if (present.x) result_words[indices.x] = lanes.x;
    if (present.y) result_words[indices.y] = lanes.y;
    if (present.z) result_words[indices.z] = lanes.z;
    if (present.w) result_words[indices.w] = lanes.w;
}

void main() {
    uint local = gl_LocalInvocationID.x;
    uint team = flat_workgroup() * TEAMS + (ALONG ? local / TEAM : local % TEAMS);
    uvec4 line = ALONG ? uvec4(team) : 4u * team + LANES;
    uvec4 length = mix(uvec4(0), uvec4(line_length), lessThan(line, uvec4(lines)));
    line = min(line, lines - 1u);
    uvec4 column = ALONG ? uvec4(0) : peel(line, inner);
    uint stride = ALONG ? 1u : inner.value;
    uvec4 start = line * line_length * stride + column;

    uint count = ROLLED ? quads_each : HELD;
    uvec4 held[HELD], peak = uvec4(0);
    for (uint i = 0u; i < count; i++) {
        uvec4 places = places_of(i);
        held[i] = load_lanes(start + min(places, line_length - 1u) * stride, TYPE);
        peak = max(peak, mix(uvec4(0), to_key(held[i], weighing.flip), lessThan(places, length)));
    }
    peak = over_team(peak, true);

    State total = no_state();
    for (uint i = 0u; i < count; i++) {
        held[i] = weights(held[i], peak, weighing);
        total = merge(total, only_where(lessThan(places_of(i), length), terms(held[i])));
    }
    total = prepared(State(over_team(total.value, false), uvec4(0)));

    for (uint i = 0u; i < count; i++) {
        uvec4 places = places_of(i);
        store_lanes(start + places * stride, shares(held[i], total), lessThan(places, length));
    }
}
