#version 450
// Folds each strand to one state.
#include "strands.glsl"

void main() {
    Strand strand = own_strand();
    State total = no_state();
    for (uint done = 0u; done < rounds; done++) {
        State sum = next_quad(strand);
        [[unroll]] for (uint quad = 1u; quad < QUADS; quad++) sum = merge(sum, next_quad(strand));
        total = merge(total, sum);
    }
    total = merge_lanes(total);
    team_prefix(total, strand.member);
    if (strand.member == 0u && strand.number < strands) store_one_state(strand.number, total, 0u);
}
