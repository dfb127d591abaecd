#version 450
// Attention with the queries and the sums in registers. ACROSS invocations share the elements of EACH
// rows, and take four keys at a time. With few rows, ALONG such teams share the keys; with many, a
// workgroup stages the keys and the values in shared memory. On a CPU an invocation has a whole row.
#include "subgroups.glsl"
#include "operands.glsl"

layout(constant_id = 13) const uint ACROSS = 1;
layout(constant_id = 14) const uint ALONG = 1;
layout(constant_id = 15) const uint STAGED = 0;  // keys in shared memory at once

const uint TEAM_SPAN = ACROSS * ALONG, DOWN = WORKGROUP / TEAM_SPAN, EACH = ROWS / DOWN;
const uint KEY_SHARE = (KEY_QUADS + ACROSS - 1u) / ACROSS, VALUE_SHARE = (VALUE_QUADS + ACROSS - 1u) / ACROSS;
const uint KEY_TURNS = (STAGED * KEY_QUADS + WORKGROUP - 1u) / WORKGROUP;
const uint VALUE_TURNS = (STAGED * VALUE_QUADS + WORKGROUP - 1u) / WORKGROUP;

#include "teamwork.glsl"

#define row_of(r) (DOWN > 1u ? (r) * DOWN + local_index() / TEAM_SPAN : (r))
#define quad_of(i) ((i) * ACROSS + local_index() % ACROSS)

shared vec4 staged[STAGED > 0u ? (KEY_TURNS + VALUE_TURNS) * WORKGROUP : 1u];

vec4 queries[EACH * KEY_SHARE], sums[EACH * VALUE_SHARE];
float peaks[EACH], totals[EACH];

uint quads_in(uint operand) { return operand == V ? VALUE_QUADS : KEY_QUADS; }

// This invocation's ith quad of a line, or zeros if it has none. Staged lines count from `first`.
vec4 own_quad(uint operand, uint line, uint i, uint first) {
    uint size = quads_in(operand), quad = size % ACROSS == 0u ? quad_of(i) : min(quad_of(i), size - 1u);
    vec4 value;
    if (STAGED == 0u || operand == Q) value = quad_at(operand, line_start(operand, line) + quad);
    else value = staged[(operand == V ? KEY_TURNS * WORKGROUP : 0u) + (line - first) * size + quad];
    return mix(vec4(0), value, bvec4((i + 1u) * ACROSS <= size || quad_of(i) < size));
}

void stage(uint first) {
    vec4 loaded[KEY_TURNS + VALUE_TURNS + 1u];
    [[unroll]] for (uint turn = 0u; turn < KEY_TURNS + VALUE_TURNS; turn++) {
        uint operand = turn < KEY_TURNS ? K : V, size = quads_in(operand);
        uint item = (operand == K ? turn : turn - KEY_TURNS) * WORKGROUP + local_index();
        loaded[turn] = quad_at(operand, line_start(operand, first + item / size) + item % size);
    }
    barrier();
    [[unroll]] for (uint turn = 0u; turn < KEY_TURNS + VALUE_TURNS; turn++) staged[turn * WORKGROUP + local_index()] = loaded[turn];
    barrier();
}

#ifdef SUBGROUPS  // a GPU; lavapipe would take half as long again
#define multiply_add fma
#else
#define multiply_add(a, b, c) ((c) + (a) * (b))
#endif

void add_four_keys(uint key, uint first) {
    vec4 weights[EACH];
    [[unroll]] for (uint each = 0u; each < 4u; each++) {
        vec2 terms[EACH];
        [[unroll]] for (uint i = 0u; i < KEY_SHARE; i++) {
            vec4 quad = own_quad(K, key + each, i, first);
            [[unroll]] for (uint r = 0u; r < EACH; r++) {
                vec4 query = queries[r * KEY_SHARE + i];
                terms[r] = i == 0u ? query.xy * quad.xy : multiply_add(query.xy, quad.xy, terms[r]);
                terms[r] = multiply_add(query.zw, quad.zw, terms[r]);
            }
        }
        [[unroll]] for (uint r = 0u; r < EACH; r++) weights[r][each] = terms[r].x + terms[r].y;
    }
    [[unroll]] for (uint r = 0u; r < EACH; r++) {
        vec4 scores = scores_of(total_of(weights[r], ACROSS, 1u), row_at(row_of(r)), key);
        float risen = max(peaks[r], largest(scores)), kept = weight_of(peaks[r], risen);
        peaks[r] = risen;
        weights[r] = weights_of(scores, risen);
        totals[r] = totals[r] * kept + sum_of_lanes(weights[r]);
        [[unroll]] for (uint i = 0u; i < VALUE_SHARE; i++) sums[r * VALUE_SHARE + i] *= kept;
    }
    [[unroll]] for (uint i = 0u; i < 4u * VALUE_SHARE; i++) {
        vec4 quad = own_quad(V, key + i % 4u, i / 4u, first);
        [[unroll]] for (uint r = 0u; r < EACH; r++) add_weighted(sums[r * VALUE_SHARE + i / 4u], weights[r][i % 4u], quad);
    }
}

void main() {
    find_work();
    uint along = local_index() / ACROSS % ALONG;
    [[unroll]] for (uint i = 0u; i < EACH * KEY_SHARE; i++) queries[i] = own_quad(Q, row_of(i / KEY_SHARE), i % KEY_SHARE, 0u);
    [[unroll]] for (uint i = 0u; i < EACH * VALUE_SHARE; i++) sums[i] = vec4(0);
    [[unroll]] for (uint r = 0u; r < EACH; r++) peaks[r] = LOWEST, totals[r] = 0.0;

    for (uint first = begin; first < end; first += STAGED > 0u ? STAGED : 4u * ALONG) {
        if (STAGED == 0u) {
            add_four_keys(first + 4u * along, 0u);
        } else {
            stage(first);
            [[dont_unroll]] for (uint key = first; key < min(first + STAGED, end); key += 4u) add_four_keys(key, first);
        }
    }

    [[unroll]] for (uint r = 0u; r < EACH; r++) {
        float peak = peak_of(peaks[r], ALONG, ACROSS), kept = ALONG > 1u ? weight_of(peaks[r], peak) : 1.0;
        float total = total_of(vec4(totals[r] * kept), ALONG, ACROSS).x;
        [[unroll]] for (uint i = 0u; i < VALUE_SHARE; i++) {
            vec4 sum = total_of(sums[r * VALUE_SHARE + i] * kept, ALONG, ACROSS);
            if (along == 0u) store(row_of(r), quad_of(i), sum, peak, total);
        }
    }
    store_without_hidden(uvec3(row_of(0u), DOWN, along == 0u ? EACH : 0u), uvec3(quad_of(0u), ACROSS, VALUE_SHARE));
}
