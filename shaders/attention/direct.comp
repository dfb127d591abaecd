#version 450
// Attention for CPUs. Each invocation has a row, so a whole subgroup reads the same keys and values.
#include "operands.glsl"

void main() {
    find_work();
    uint row = gl_LocalInvocationID.x;
    uvec4 at = row_at(row);
    vec4 query[KEY_QUADS], sums[VALUE_QUADS], totals = vec4(0);
    [[unroll]] for (uint i = 0u; i < KEY_QUADS; i++) query[i] = quad_at(Q, place(q_map, at) + i);
    [[unroll]] for (uint i = 0u; i < VALUE_QUADS; i++) sums[i] = vec4(0);
    float peak = LOWEST;

    for (uint first = begin; first < end; first += 4u) {
        vec4 products;
        [[unroll]] for (uint key = 0u; key < 4u; key++) {
            uint start = line_start(K, first + key);
            vec4 terms = vec4(0);
            [[unroll]] for (uint i = 0u; i < KEY_QUADS; i++) terms += query[i] * quad_at(K, start + i);
            products[key] = (terms.x + terms.y) + (terms.z + terms.w);
        }
        vec4 scores = scores_of(products, at, first);
        float risen = max(peak, largest(scores)), kept = weight_of(peak, risen);
        vec4 weights = weights_of(scores, risen);
        peak = risen;
        totals = totals * kept + weights;
        [[unroll]] for (uint i = 0u; i < VALUE_QUADS; i++) {
            sums[i] *= kept;
            [[unroll]] for (uint key = 0u; key < 4u; key++) sums[i] += weights[key] * quad_at(V, line_start(V, first + key) + i);
        }
    }

    float total = (totals.x + totals.y) + (totals.z + totals.w);
    [[unroll]] for (uint i = 0u; i < VALUE_QUADS; i++) store(row, i, sums[i], peak, total);
}
