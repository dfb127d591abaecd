#version 450
// The last pass of a softmax whose peaks and totals are known: one quad per invocation.
#include "softmax.glsl"
#include "softmax_lines.glsl"

layout(push_constant) uniform Push {
    uint size;
    Divisor slab;
    Divisor inner;
    uint totals;  // where the totals start, and their extras
    uint extras;
    Weighing weighing;
};

void main() {
    uint quad = flat_invocation();
    if (4u * quad >= size) return;
    uvec4 slabs = min(4u * quad + LANES, size - 1u);
    uvec4 places = peel(slabs, slab);
    uvec4 line = slabs * inner.value + peel(places, inner);
    uvec4 lanes = load_lanes(uvec4(4u * quad), TYPE);
    State total = State(found_at(totals + line), PAIRED ? found_at(extras + line) : uvec4(0));
    store_quad(quad, results(lanes, found_at(line), weighing, prepared(total)), OUT_TYPE);
}
