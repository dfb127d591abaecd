#version 450
// Folds each segment to one state.
#include "segments.glsl"

void main() {
    Segment segment = own_segment();
    State total = no_state();
    for (uint done = 0u; done < rounds; done++) {
        State sum = next_quad(segment);
        [[unroll]] for (uint quad = 1u; quad < QUADS; quad++) sum = merge(sum, next_quad(segment));
        total = merge(total, sum);
    }
    total = merge_lanes(total);
    team_prefix(total, segment.member);
    if (segment.member == 0u && segment.number < segments) store_one_state(segment.number, total, 0u);
}
