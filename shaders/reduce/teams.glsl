// Lines that a team of invocations goes through together, a quad each at a time. A quad runs ALONG
// one line, or across four lines that are neighbours in memory. See teams.py.
#extension GL_EXT_control_flow_attributes : require
#include "subgroups.glsl"
#include "finish.glsl"

layout(constant_id = 9) const bool ALONG = true;
layout(constant_id = 10) const uint TEAM = 1;  // a power of two
// The quads that an invocation keeps in registers. With 0, each pass loads them again.
layout(constant_id = 11) const uint HELD = 1;
// Whether lines of narrow elements start anywhere in a quad. They are read in aligned quads.
layout(constant_id = 13) const bool RAGGED = false;
layout(constant_id = 14) const bool FULL = false;  // every lane that a team takes is in a line

layout(binding = 1) buffer SharedWords { uint shared_words[]; };

struct Lines {
    uint count, size;
    uint quads_each;
    Divisor inner;
};

const uint TEAMS = WORKGROUP / TEAM, ROOM = HELD > 0u ? HELD : 1u;
// Neighbouring invocations read neighbouring quads, which decides who shares a team.
const uint MEMBER_STRIDE = ALONG ? 1u : TEAMS;
const uint RADIX = SUBGROUP > 1u ? 8u : 4u;  // members that meet in one round of shared memory
const uint RUN = 32u;                        // quads added in sequence, which bounds a sum's error

shared uvec4 exchange[TEAM == 1u ? 1u : TEAM * MEMBER_STRIDE > SUBGROUP ? WORKGROUP : 1u];

// This invocation's lines.
uvec4 line_start;
bvec4 line_exists;
uint line_length, line_stride, turns;
uint lead;  // elements before the line in its first quad

// Returns whether the invocation has anything to do.
bool find_lines(Lines lines) {
    uint local = local_index();
    uint team = flat_workgroup() * TEAMS + (ALONG ? local / TEAM : local % TEAMS);
    uvec4 line = ALONG ? uvec4(team) : 4u * team + LANES;
    line_exists = lessThan(line, uvec4(lines.count));
    line = min(line, lines.count - 1u);
    uvec4 column = ALONG ? uvec4(0) : peel(line, lines.inner);
    line_length = lines.size;
    line_stride = ALONG ? 1u : lines.inner.value;
    line_start = line * line_length * line_stride + column;
    lead = RAGGED ? line_start.x % 4u : 0u;
    turns = HELD > 0u ? HELD : line_exists.x ? lines.quads_each : 0u;
    return TEAM > 1u || line_exists.x;
}

uvec4 places_of(uint turn) {
    uint member = local_index() / MEMBER_STRIDE % TEAM;
    if (!ALONG) return uvec4(turn * TEAM + member);
    // Where lanes are loaded one by one, neighbours take neighbouring elements.
    return ALIGNED ? 4u * (turn * TEAM + member) + LANES - lead : (4u * turn + LANES) * TEAM + member;
}

bool is_whole(uint turn) { return FULL || !RAGGED && turn + 1u < HELD; }

bvec4 in_line(uint turn) { return is_whole(turn) ? bvec4(true) : lessThan(places_of(turn), uvec4(line_length)); }

// The same places, but none past the line's last quad.
uvec4 safe_places(uint turn) {
    return is_whole(turn) ? places_of(turn) : min(places_of(turn) + lead, line_length + lead - 1u) - lead;
}

uvec4 load_turn(uint turn) { return load_lanes(line_start + safe_places(turn) * line_stride, TYPE); }

uvec4 combine(uvec4 a, uvec4 b, bool peaks) {
    return peaks ? max(a, b) : merge(State(a, uvec4(0)), State(b, uvec4(0))).value;
}

// The peak or total over a team, the same bits for every member.
uvec4 over_team(uvec4 own, bool peaks) {
    if (ALONG) {
        own = combine(own, own.zwxy, peaks);
        own = combine(own, own.yxwz, peaks).xxxx;  // lets the driver drop three lanes
    }
    const uint SPAN = TEAM * MEMBER_STRIDE, FAR = SUBGROUP > MEMBER_STRIDE ? SUBGROUP : MEMBER_STRIDE;
    if (TEAM == 1u) return own;
    [[unroll]] for (uint apart = MEMBER_STRIDE; apart < min(FAR, SPAN); apart *= 2u) {
        own = combine(own, from_neighbour(own, apart), peaks);
    }
    uint local = local_index();
    for (uint apart = FAR; apart < SPAN; apart *= RADIX) {
        uint count = min(SPAN / apart, RADIX), first = local & ~((count - 1u) * apart);
        exchange[local] = own;
        barrier();
        own = exchange[first];
        [[unroll]] for (uint i = 1u; i < RADIX; i++) {
            if (i < count) own = combine(own, exchange[first + i * apart], peaks);
        }
        barrier();
        if (ALONG) own = own.xxxx;
    }
    return own;
}

// An invocation's sum: that of its latest run of quads, and that of the runs before.
struct Sum {
    uvec4 latest, earlier;
};

Sum no_sum() { return Sum(uvec4(0), uvec4(0)); }

void add_turn(inout Sum sum, uint turn, uvec4 terms) {
    sum.latest = combine(sum.latest, mix(uvec4(0), terms, in_line(turn)), false);
    if (HELD == 0u && turn % RUN == RUN - 1u) sum = Sum(uvec4(0), combine(sum.earlier, sum.latest, false));
}

uvec4 team_total(Sum sum) {
    return over_team(HELD == 0u ? combine(sum.earlier, sum.latest, false) : sum.latest, false);
}

// At a ragged line's ends, words are shared with other lines. Each changes only its own bits.
void store_bits(uint word, uint bits, uint mask) {
    atomicAnd(shared_words[word], ~mask);
    atomicOr(shared_words[word], bits & mask);
}

void store_part(uint quad, uvec4 lanes, bvec4 present) {
    uvec4 ones = mix(uvec4(0), uvec4(~0u), present);
    bool bytes = BYTES_OF(OUT_TYPE) == 1u;
    uvec2 masks = bytes ? uvec2(pack_bytes(ones), 0u) : pack_shorts(ones);
    uvec2 words = bytes ? uvec2(pack_bytes(lanes), 0u) : pack_shorts(lanes);
    [[unroll]] for (uint i = 0u; i < BYTES_OF(OUT_TYPE) && i < 2u; i++) {
        store_bits(quad * BYTES_OF(OUT_TYPE) + i, words[i], masks[i]);
    }
}

// For results of 16 or 32 bits.
void store_element(uint index, uint lane) {
    if (BYTES_OF(OUT_TYPE) == 4u) result_words[index] = lane;
    else store_bits(index / 2u, lane << index % 2u * 16u, 0xffffu << index % 2u * 16u);
}

void store_turn(uint turn, uvec4 lanes) {
    uvec4 indices = line_start + places_of(turn) * line_stride;
    bvec4 present = both(line_exists, in_line(turn));
    if (ALIGNED) {
        bool at_end = turn == 0u || turn + 2u >= turns;
        if (RAGGED ? all(present) : present.x) store_quad(indices.x >> 2, lanes, OUT_TYPE);
        else if (RAGGED && at_end && any(present)) store_part(indices.x >> 2, lanes, present);
        return;
    }
    [[unroll]] for (uint i = 0u; i < 4u; i++) {
        if (present[i]) store_element(indices[i], lanes[i]);
    }
}
