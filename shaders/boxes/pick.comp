#version 450
// Non-max suppression, with a workgroup for each list. In one pass over the candidates, a round
// drops those that overlap the last pick, closes the gaps, and finds the best of the rest.

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const bool SOFT = false;  // whether a smaller overlap lowers the score

#include "candidates.glsl"
#include "exact_division.glsl"
#include "grid.glsl"

layout(binding = 0) buffer Picks { int picks[]; };
layout(binding = 1) writeonly buffer PickedScores { float picked_scores[]; };
layout(binding = 2) buffer Candidates { uvec2 candidates[]; };
layout(binding = 3) readonly buffer Boxes { vec4 boxes[]; };

layout(push_constant) uniform Push {
    uint list_length;
    uint lists_that_share_boxes;
    uint most_picks;
    uint first_round;
    uint end_round;
    uint score_bound;    // a key: candidates' scores are above it
    uint overlap_bound;  // a key: an overlap above it drops a box
    float decay;
};

// Rounds use these in turn, so that one pair is cleared while the other is read.
shared uint best_key[2], best_index[2];

float area(vec4 box) {
    precise float result = abs(box.z - box.x) * abs(box.w - box.y);
    return result;
}

// Intersection over union; 0 if a box is empty or not finite.
float overlap(vec4 a, vec4 b) {
    precise vec2 sides = min(max(a.xy, a.zw), max(b.xy, b.zw)) - max(min(a.xy, a.zw), min(b.xy, b.zw));
    precise float both = sides.x * sides.y, either = area(a) + area(b) - both;
    if (!(sides.x > 0.0 && sides.y > 0.0 && either > 0.0 && is_finite(vec4(either)).x)) return 0.0;
    return exact_quotient(vec4(both), vec4(either)).x;
}

uint key_after(uint key, float share) {
    if (key_of(floatBitsToUint(share)) > overlap_bound) return UNFIT;
    if (!SOFT || share == 0.0) return key;
    return key_of(floatBitsToUint(score_of(key) * exp(decay * share * share)));
}

// The best candidate that this invocation has left. Of equals, that is the first.
uvec2 sift(uint list, int last_pick) {
    uint first = list * list_length, first_box = list / lists_that_share_boxes * list_length;
    vec4 picked = boxes[first_box + max(last_pick, 0)];
    uvec2 best = uvec2(END);
    uint kept = gl_LocalInvocationID.x;
    for (uint place = kept; place < list_length; place += WORKGROUP) {
        uvec2 candidate = candidates[first + place];
        if (candidate.x == END) break;
        if (last_pick >= 0) {
            candidate.x = key_after(candidate.x, overlap(picked, boxes[first_box + candidate.y]));
        }
        if (candidate.x <= score_bound || int(candidate.y) == last_pick) continue;
        if (SOFT || kept != place) candidates[first + kept] = candidate;
        kept += WORKGROUP;
        if (candidate.x > best.x) best = candidate;
    }
    if (kept < list_length) candidates[first + kept].x = END;
    return best;
}

void clear(uint turn) {
    if (gl_LocalInvocationID.x != 0u) return;
    best_key[turn] = END;
    best_index[turn] = ~0u;
}

void main() {
    uint list = flat_workgroup();
    int last_pick = first_round == 0u ? -1 : picks[list * most_picks + first_round - 1u];
    clear(first_round % 2u);
    barrier();
    for (uint round = first_round; round < end_round && (round == 0u || last_pick >= 0); round++) {
        uint turn = round % 2u;
        uvec2 own = sift(list, last_pick);
        if (own.x != END) atomicMax(best_key[turn], own.x);
        barrier();
        if (own.x != END && own.x == best_key[turn]) atomicMin(best_index[turn], own.y);
        clear(1u - turn);
        barrier();
        last_pick = int(best_index[turn]);
        if (own.x != END && int(own.y) == last_pick) {
            picks[list * most_picks + round] = last_pick;
            picked_scores[list * most_picks + round] = score_of(own.x);
        }
    }
}
