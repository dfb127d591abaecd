#version 450
// A pass of the variance along the last axis. A team reads its chunk twice, the second time from
// the cache: for a centre near the mean, and for the sums of the distances from it and of their
// squares. A later pass moves those sums to its own centre, so a large mean cancels nothing.
#include "rows.glsl"
#include "../elementwise/roots.glsl"

layout(constant_id = 13) const bool ROOT = false;  // for the standard deviation

layout(push_constant) uniform Push {
    Rows rows;
    uint count;  // of a whole row's elements
    uint span;   // those that each of the source's items stands for
    float divisor;
    Reading reading;
};

vec4 centre = vec4(0);

State around_centre(State state) {
    precise vec4 distance = uintBitsToFloat(state.value) - centre;
    return float_state(distance);
}

State contribution_of(uvec4 lanes, uvec4 places) { return around_centre(state_of(lanes, places, reading)); }

// Earlier centres follow the two planes of sums.
State contribution(uvec4 indices, uvec4 places) {
    State state = load_state(indices, places, reading);
    if (!RESUMES) return around_centre(state);
    vec4 sum = uintBitsToFloat(state.value), size = vec4(min(count - places * span, span));
    precise vec4 shift = uintBitsToFloat(load_lanes(indices + 2u * reading.extras, TYPE_UINT32)) - centre;
    precise vec4 moved = sum + size * shift, squares = uintBitsToFloat(state.extra) + shift * (sum + moved);
    return of_floats(moved, squares);
}

void main() {
    find_chunk(rows);
    uvec4 size = uvec4(min((end - 1u) * span, count - span) + span - begin * span);
    centre = float_mean(fold_chunk(), size);
    State moments = fold_chunk();
    if (FINISH != FINISH_STATE) {
        vec4 variance = quotient(spread(moments, size), vec4(divisor));
        store_result(rows, from_float(ROOT ? square_root(variance) : variance, OUT_TYPE).x);
    } else if (leads(rows)) {
        uint plane = (rows.teams + 3u) & ~3u;
        result_words[team] = moments.value.x;
        result_words[plane + team] = moments.extra.x;
        result_words[2u * plane + team] = floatBitsToUint(centre.x);
    }
}
