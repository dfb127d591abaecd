#version 450
// The first pass of summing a softmax's weights, once the peaks are known.
#include "columns.glsl"
#include "softmax.glsl"
#include "softmax_lines.glsl"

layout(push_constant) uniform Push {
    Columns shape;
    Divisor inner;
    Weighing weighing;
    Writing writing;
};

uvec4 peaks;

State contribution(uvec4 indices, uvec4 places) {
    return terms(weights(load_lanes(indices, TYPE), peaks, weighing));
}

void main() {
    uint quad = flat_invocation();
    if (4u * quad >= shape.results) return;
    uvec4 slabs = min(4u * quad + LANES, shape.results - 1u);
    uvec4 columns = peel(slabs, shape.width);
    peaks = found_at(slabs * inner.value + peel(columns, inner));
    store_state(quad, fold_columns(quad, shape), uvec4(0), 0u, writing);
}
