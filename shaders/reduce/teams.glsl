// Shares the lines of a tensor among teams of invocations, and stores their results. See teams.py.
#include "subgroups.glsl"
#include "finish.glsl"

layout(constant_id = 9) const bool ALONG = true;
layout(constant_id = 10) const uint TEAM = 1;  // a power of two
// The quads that an invocation keeps in registers. With 0, each pass loads them again.
layout(constant_id = 11) const uint HELD = 1;
layout(constant_id = 12) const uint BURST = 1;  // quads that are loaded together; HELD, if any are
// Whether lines of narrow elements start anywhere in a quad. They are read in aligned quads.
layout(constant_id = 13) const bool RAGGED = false;
layout(constant_id = 14) const bool FULL = false;  // every lane that a team takes is in a line
layout(constant_id = 20) const bool PARTED = false;  // a team takes only a part of a line, ALONG it

#define TEAM_SPAN (ALONG || TEAM == 1u ? TEAM : WORKGROUP)
#include "turns.glsl"

layout(binding = 1) buffer SharedWords { uint shared_words[]; };

struct Lines {
    uint count, size;  // of the parts, where there are any
    uint quads_each;
    Divisor inner;
    Divisor parts;  // of a whole line
    uint whole;     // its size
};

// This invocation's lines.
uvec4 line_start;
bvec4 line_exists;
uint line_stride, team;

// Returns whether the invocation has anything to do.
bool find_lines(Lines lines) {
    const uint TEAMS = WORKGROUP / TEAM;
    team = flat_workgroup() * TEAMS + (ALONG ? local_index() / TEAM : local_index() % TEAMS);
    uvec4 line = ALONG ? uvec4(team) : 4u * team + LANES;
    line_exists = lessThan(line, uvec4(lines.count));
    line = min(line, lines.count - 1u);
    uvec4 first = PARTED ? peel(line, lines.parts) * lines.size : ALONG ? uvec4(0) : peel(line, lines.inner);
    line_length = PARTED ? min(lines.size, lines.whole - first.x) : lines.size;
    line_stride = ALONG ? 1u : lines.inner.value;
    line_start = line * lines.whole * line_stride + first;
    lead = RAGGED ? line_start.x % 4u : 0u;
    turns = HELD > 0u ? HELD : line_exists.x ? lines.quads_each : 0u;
    return TEAM > 1u || line_exists.x;
}

uvec4 load_places(uvec4 places) { return load_lanes(line_start + places * line_stride, TYPE); }

uvec4 combine(uvec4 a, uvec4 b, uint how) {
    return how == PEAK ? max(a, b) : merge(State(a, uvec4(0)), State(b, uvec4(0))).value;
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
        bool at_end = PARTED || turn == 0u || turn + 2u >= turns;
        if (RAGGED ? all(present) : present.x) store_quad(indices.x >> 2, lanes, OUT_TYPE);
        else if (RAGGED && at_end && any(present)) store_part(indices.x >> 2, lanes, present);
        return;
    }
    [[unroll]] for (uint i = 0u; i < 4u; i++) {
        if (present[i]) store_element(indices[i], lanes[i]);
    }
}
