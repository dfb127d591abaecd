// Folds chunks of rows, each with a team of neighbouring invocations.
//
// The shape alone says among how many MEMBERS a chunk is shared, and so in what order floats are
// added. Where a TEAM has fewer invocations than that, each stands for several members in turn.
#include "subgroups.glsl"
#include "finish.glsl"

// Whether elements narrower than a word are read 16 bytes at a time. ALIGNED is then about those.
layout(constant_id = 8) const bool PACKED = false;
layout(constant_id = 9) const uint MEMBERS = 1;  // a power of two, up to 32
layout(constant_id = 10) const uint TEAM = 1;    // likewise, and at most a quarter of the workgroup
layout(constant_id = 11) const uint BURST = 1;   // loads that are asked for together
layout(constant_id = 12) const uint MASK = MASK_LANES;

#define TEAM_SPAN TEAM
#include "team.glsl"

struct Rows {
    uint size;  // of a row
    uint chunk;
    Divisor chunks;  // in a row
    uint teams;
};

// The includer says what elements contribute: some that are yet to be loaded, or some that are.
State contribution(uvec4 indices, uvec4 places);
State contribution_of(uvec4 lanes, uvec4 places);

const uint TEAMS = WORKGROUP / TEAM;
const uint PER_WORD = PACKED ? 4u / BYTES_OF(TYPE) : 1u, PER_LOAD = 4u * PER_WORD;

uint team, row_start, begin, end;

void find_chunk(Rows rows) {
    team = flat_workgroup() * TEAMS + local_index() / TEAM;
    uint row = min(team, rows.teams - 1u);
    begin = peel(row, rows.chunks) * rows.chunk;
    end = min(begin + rows.chunk, rows.size);
    row_start = row * rows.size;
}

// One load, and the places of its first quad. Those past the chunk's end repeat its last.
struct Load {
    uvec4 places, words;
    State state;
};

uvec4 within(uvec4 places) {
    if (MASK == MASK_NONE) return places;
    return ALIGNED ? min(places.x, (end - 1u) & ~(PER_LOAD - 1u)) + LANES : min(places, end - 1u);
}

// Packed rows may start anywhere. Whole vectors are read all the same, and the rest is dropped.
uint lead() { return PACKED && !ALIGNED ? row_start % PER_LOAD : 0u; }

Load load_at(uint place) {
    // Where lanes are loaded one by one, neighbours take neighbouring elements.
    Load load = Load(place + LANES * (ALIGNED || PACKED ? 1u : MEMBERS), uvec4(0), no_state());
    uvec4 places = within(load.places);
    if (!PACKED) load.state = contribution(row_start + places, places);
#ifndef CHAINED
    uint first = ALIGNED ? places.x : min(place + lead(), end - 1u + lead()) - lead();
    if (PACKED) load.words = to_words(source_vectors[(row_start + first) / PER_LOAD]);
#endif
    return load;
}

State state_in(Load load, uint quad) {
    uvec4 places = load.places + 4u * quad;
    if (PACKED) {
        uvec4 read = ALIGNED ? within(load.places) + 4u * quad : places;
#ifdef CHAINED  // only ever ALIGNED
        load.state = contribution(row_start + read, read);
#else
        uint word = quad * BYTES_OF(TYPE) % 4u;
        load.state = contribution_of(unpack_lanes(uvec2(load.words[word], load.words[word | 1u]).xyxy, TYPE), read);
#endif
    }
    if (MASK == MASK_LOADS) return only_where(bvec4(load.places.x < end), load.state);
    return MASK == MASK_LANES ? only_where(lessThan(places - begin, uvec4(end - begin)), load.state) : load.state;
}

// A lane meets its elements in order, so a later one that only ties needs no look at its place.
const bool IN_ORDER = FOLD == FOLD_EXTREME_AT && !RESUMES;

State followed(State state, State next) {
    if (!IN_ORDER) return merge(state, next);
    return State(max(state.value, next.value), mix(state.extra, next.extra, greaterThan(next.value, state.value)));
}

State fold_member(uint member) {
    const uint STEP = MEMBERS * PER_LOAD;
    uint own = ALIGNED || PACKED ? member * PER_LOAD - lead() : member;
    State state = no_state();
    if (IN_ORDER) state.extra = uvec4(begin);  // where the extreme is, if no key is above 0
    for (uint first = begin; first < end + lead(); first += BURST * STEP) {
        Load loads[BURST];
        [[unroll]] for (uint i = 0u; i < BURST; i++) loads[i] = load_at(first + i * STEP + own);
        [[unroll]] for (uint i = 0u; i < BURST * PER_WORD; i++) state = followed(state, state_in(loads[i / PER_WORD], i % PER_WORD));
    }
    return merge_lanes(state);
}

// A state travels as its value and its extra.
uvec4 combine(uvec4 a, uvec4 b, uint how) {
    State state = merge(State(a.xxxx, a.yyyy), State(b.xxxx, b.yyyy));
    return uvec4(state.value.x, PAIRED ? state.extra.x : 0u, 0, 0);
}

// The chunk's state, in every lane of every member.
State fold_chunk() {
    const uint TURNS = MEMBERS / TEAM, LEVELS = 5u;
    uvec4 found, waiting[LEVELS];  // the tree's branches that lack their second half
    [[dont_unroll]] for (uint turn = 0u; turn < TURNS; turn++) {
        State own = fold_member(turn * TEAM + local_index() % TEAM);
        found = over_team(uvec4(own.value.x, PAIRED ? own.extra.x : 0u, 0, 0), TEAM, 1u, 0u);
        [[unroll]] for (uint level = 0u; level < LEVELS; level++) {
            uint below = (1u << level) - 1u;
            if (TURNS >> level > 1u && (turn & below) == below) {
                if ((turn >> level & 1u) != 0u) found = combine(waiting[level], found, 0u);
                else waiting[level] = found;
            }
        }
    }
    return State(found.xxxx, found.yyyy);
}

bool leads(Rows rows) { return local_index() % TEAM == 0u && team < rows.teams; }

const uint OUT_BYTES = FINISH == FINISH_STATE ? 4u : BYTES_OF(OUT_TYPE);
const bool NARROW = OUT_BYTES < 4u;
shared uint narrow_results[NARROW ? TEAMS : 1u];

// Narrow results meet in shared memory, so that one invocation writes each word.
void store_result(Rows rows, uint lane) {
    if (!NARROW) {
        if (leads(rows)) result_words[team] = lane;
        return;
    }
    uint local = local_index(), first = flat_workgroup() * TEAMS + 4u * local;
    if (local % TEAM == 0u) narrow_results[local / TEAM] = lane;
    barrier();
    if (4u * local >= TEAMS || first >= rows.teams) return;
    uvec4 at = 4u * local + LANES;
    store_quad(first / 4u, uvec4(narrow_results[at.x], narrow_results[at.y], narrow_results[at.z], narrow_results[at.w]), OUT_TYPE);
}
