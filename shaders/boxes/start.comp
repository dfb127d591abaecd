#version 450
// Makes each box a candidate, and marks every pick as not made.

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;

#include "candidates.glsl"
#include "divide.glsl"
#include "grid.glsl"

layout(binding = 0) writeonly buffer Picks { int picks[]; };
layout(binding = 1) writeonly buffer PickedScores { float picked_scores[]; };
layout(binding = 2) writeonly buffer Candidates { uvec2 candidates[]; };
layout(binding = 3) readonly buffer Scores { uint scores[]; };

layout(push_constant) uniform Push {
    Divisor list_length;
    uint all_scores;
    uint all_picks;
};

void main() {
    uint place = flat_invocation(), list = place;
    if (place < all_scores) candidates[place] = uvec2(key_of(scores[place]), peel(list, list_length));
    if (place < all_picks) {
        picks[place] = -1;
        picked_scores[place] = 0.0;
    }
}
