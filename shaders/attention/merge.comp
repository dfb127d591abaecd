#version 450
// Joins the parts of rows whose keys were split among workgroups. A team takes each quad.
#include "subgroups.glsl"
#include "grid.glsl"
#include "types.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 4) const uint OUT_TYPE = TYPE_FLOAT32;
layout(constant_id = 6) const uint VALUE_QUADS = 1;
layout(constant_id = 7) const uint TEAM_SPAN = 1;
layout(constant_id = 8) const uint PARTS_EACH = 1;

layout(push_constant) uniform Parameters { uint rows, splits; };

// Each row's sums, and then its peak and its total.
layout(binding = 0) readonly buffer Parts { vec4 parts[]; };
layout(binding = 1) writeonly buffer OutPairs { uvec2 out_pairs[]; };
layout(binding = 1) writeonly buffer OutVectors { uvec4 out_vectors[]; };

#include "softmax.glsl"
#include "teamwork.glsl"

void main() {
    uint member = local_index() % TEAM_SPAN, index = flat_workgroup() * (WORKGROUP / TEAM_SPAN) + local_index() / TEAM_SPAN;
    uint row = min(index / VALUE_QUADS, rows - 1u);
    vec4 part_sums[PARTS_EACH], sums = vec4(0);
    vec2 found[PARTS_EACH];
    float peak = LOWEST, total = 0.0;
    [[unroll]] for (uint i = 0u; i < PARTS_EACH; i++) {
        uint split = i * TEAM_SPAN + member, start = (min(split, splits - 1u) * rows + row) * (VALUE_QUADS + 1u);
        part_sums[i] = mix(vec4(0), parts[start + index % VALUE_QUADS], bvec4(split < splits));
        found[i] = mix(vec2(LOWEST, 0), parts[start + VALUE_QUADS].xy, bvec2(split < splits));
        peak = max(peak, found[i].x);
    }
    peak = peak_of(peak, TEAM_SPAN, 1u);
    [[unroll]] for (uint i = 0u; i < PARTS_EACH; i++) {
        float weight = weight_of(found[i].x, peak);
        sums += part_sums[i] * weight;
        total += found[i].y * weight;
    }
    sums = total_of(sums, TEAM_SPAN, 1u);
    total = total_of(vec4(total), TEAM_SPAN, 1u).x;
    if (member == 0u && index < rows * VALUE_QUADS) store_mean(index, sums, peak, total);
}
