// A team's way through a line: in each turn, every member takes a quad. A quad runs ALONG the line,
// or across four lines that are neighbours in memory.
//
// The includer declares ALONG, ALIGNED, TEAM, HELD, BURST, RAGGED, FULL and PARTED: see teams.glsl.
#include "team.glsl"

// Neighbouring invocations read neighbouring quads, which decides who shares a team.
const uint MEMBER_STRIDE = ALONG ? 1u : WORKGROUP / TEAM;
const uint RUN = 32u;  // quads added in sequence, which bounds a sum's error
const uint TOTAL = 0u, PEAK = 1u;

uint line_length, turns;
uint lead = 0u;  // elements before the line in its first quad

// The includer loads the quad whose elements are at these places in the line.
uvec4 load_places(uvec4 places);

uint member() { return local_index() / MEMBER_STRIDE % TEAM; }

uvec4 places_of(uint turn) {
    const uvec4 EACH = uvec4(0, 1, 2, 3);
    if (!ALONG) return uvec4(turn * TEAM + member());
    // Where lanes are loaded one by one, neighbours take neighbouring elements.
    return ALIGNED ? 4u * (turn * TEAM + member()) + EACH - lead : (4u * turn + EACH) * TEAM + member();
}

bool is_whole(uint turn) { return FULL || !RAGGED && !PARTED && turn + 1u < HELD; }

bvec4 in_line(uint turn) { return is_whole(turn) ? bvec4(true) : lessThan(places_of(turn), uvec4(line_length)); }

// The same places, but none past the line's last quad.
uvec4 safe_places(uint turn) {
    return is_whole(turn) ? places_of(turn) : min(places_of(turn) + lead, line_length + lead - 1u) - lead;
}

// The quads of the turns from `first` on. With HELD they are all of them, and are loaded only once.
uvec4 held[BURST];

void load_burst(uint first) {
    [[unroll]] for (uint i = 0u; i < BURST; i++) held[i] = load_places(safe_places(first + i));
}

void hold_line() {
    if (HELD > 0u) load_burst(0u);
}

bool has_burst(uint first) {
    if (HELD > 0u) return first == 0u;
    if (first >= turns) return false;
    load_burst(first);
    return true;
}

#define EACH_BURST(first) for (uint first = 0u; has_burst(first); first += BURST)
#define EACH_HELD(i) [[unroll]] for (uint i = 0u; i < BURST; i++)

// The peak or the total over a team, the same bits for every member.
uvec4 over_line(uvec4 own, uint how) {
    if (!ALONG) return over_team(own, TEAM, MEMBER_STRIDE, how);
    own = combine(own, own.zwxy, how);
    return over_team(combine(own, own.yxwz, how).xxxx, TEAM, 1u, how).xxxx;  // the driver drops three lanes
}

// An invocation's sum: that of its latest run of quads, and that of the runs before.
struct Sum {
    uvec4 latest, earlier;
};

Sum no_sum() { return Sum(uvec4(0), uvec4(0)); }

void add_to(inout Sum sum, uint turn, uvec4 terms) {
    sum.latest = combine(sum.latest, terms, TOTAL);
    if (HELD == 0u && turn % RUN == RUN - 1u) sum = Sum(uvec4(0), combine(sum.earlier, sum.latest, TOTAL));
}

void add_turn(inout Sum sum, uint turn, uvec4 terms) { add_to(sum, turn, mix(uvec4(0), terms, in_line(turn))); }

uvec4 team_total(Sum sum) {
    return over_line(HELD == 0u ? combine(sum.earlier, sum.latest, TOTAL) : sum.latest, TOTAL);
}
