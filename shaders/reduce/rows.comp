#version 450
// A reduction pass over the last axis; see rows.glsl.
#include "rows.glsl"

layout(push_constant) uniform Push {
    Rows rows;
    uint count;
    Reading reading;
    Writing writing;
};

State contribution(uvec4 indices, uvec4 places) { return load_state(indices, places, reading); }
State contribution_of(uvec4 lanes, uvec4 places) { return state_of(lanes, places, reading); }

void main() {
    find_chunk(rows);
    State state = fold_chunk();
    if (FINISH == FINISH_STATE) {
        if ((PAIRED || WIDENS) && leads(rows)) result_words[((rows.teams + 3u) & ~3u) + team] = stored_extra(state).x;
        store_result(rows, state.value.x);
    } else if (BYTES_OF(OUT_TYPE) == 8u) {
        state = wide_result_of(state, uvec4(count), reading.flip, writing);
        if (leads(rows)) result_pairs[team] = uvec2(state.value.x, state.extra.x);
    } else {
        store_result(rows, finished(state, uvec4(count), reading.flip, writing).x);
    }
}
