#version 450
// Joins the parts of rows whose keys were split among workgroups, in a fixed order.
#include "grid.glsl"
#include "types.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 4) const uint OUT_TYPE = TYPE_FLOAT32;
layout(constant_id = 6) const uint VALUE_QUADS = 1;

layout(push_constant) uniform Parameters { uint rows, splits; };

// Each row's sums, and then its peak and its total.
layout(binding = 0) readonly buffer Parts { vec4 parts[]; };
layout(binding = 1) writeonly buffer OutPairs { uvec2 out_pairs[]; };
layout(binding = 1) writeonly buffer OutVectors { uvec4 out_vectors[]; };

#include "softmax.glsl"

void main() {
    uint index = flat_invocation(), row = index / VALUE_QUADS;
    if (row >= rows) return;
    vec4 sums = vec4(0);
    float peak = LOWEST, total = 0.0;
    for (uint split = 0u; split < splits; split++) {
        uint start = (split * rows + row) * (VALUE_QUADS + 1u);
        vec2 part = parts[start + VALUE_QUADS].xy;
        float risen = max(peak, part.x), kept = weight_of(peak, risen), added = weight_of(part.x, risen);
        sums = sums * kept + parts[start + index % VALUE_QUADS] * added;
        total = total * kept + part.y * added;
        peak = risen;
    }
    store_mean(index, sums, total);
}
