#version 450
// Attention through shared memory, for GPUs without subgroups and for heads of any size. Eight
// invocations share a row: each has four of a tile's scores, and two quads of each slice of the values.
#include "operands.glsl"

layout(constant_id = 13) const uint KEY_SLICE = 16;    // quads of each key in shared memory at once
layout(constant_id = 14) const uint VALUE_SLICES = 1;  // that a workgroup sums

const uint ACROSS = KEY_TILE / 4u, DOWN = WORKGROUP / ACROSS, EACH = ROWS / DOWN;
const uint SLICE = 16u, SHARE = SLICE / ACROSS;  // quads of each value; an invocation's part of them

#define across (gl_LocalInvocationID.x % ACROSS)
#define row_of(r) ((r) * DOWN + gl_LocalInvocationID.x / ACROSS)

vec4 products[EACH], sums[EACH * VALUE_SLICES * SHARE];
#define sum_of(r, slice, i) sums[((r) * VALUE_SLICES + (slice)) * SHARE + (i)]

// A spare quad spreads the lines over the banks.
const uint PITCH = SLICE + 1u, WEIGHT_PITCH = ACROSS + 1u;
shared float exchange[ROWS * ACROSS];
shared vec4 queries[ROWS * PITCH], keys_or_values[KEY_TILE * PITCH], shared_weights[ROWS * WEIGHT_PITCH];

// Neighbouring invocations' keys are neighbouring lines.
void share(uint operand, uint line, uint quad, vec4 value) {
    if (operand == Q) queries[line * PITCH + quad] = value;
    else keys_or_values[(operand == K ? line % 4u * ACROSS + line / 4u : line) * PITCH + quad] = value;
}

void add_products() {
    [[dont_unroll]] for (uint quad = 0u; quad < KEY_SLICE; quad++) {
        vec4 key[4];
        [[unroll]] for (uint i = 0u; i < 4u; i++) key[i] = keys_or_values[(i * ACROSS + across) * PITCH + quad];
        [[unroll]] for (uint r = 0u; r < EACH; r++) {
            vec4 query = queries[row_of(r) * PITCH + quad];
            [[unroll]] for (uint i = 0u; i < 4u; i++) add_weighted(products[r], query[i], vec4(key[0][i], key[1][i], key[2][i], key[3][i]));
        }
    }
}

void add_values(uint slice) {
    [[dont_unroll]] for (uint four = 0u; four < ACROSS; four++) {
        vec4 weights[EACH];
        [[unroll]] for (uint r = 0u; r < EACH; r++) weights[r] = shared_weights[row_of(r) * WEIGHT_PITCH + four];
        [[unroll]] for (uint i = 0u; i < 4u * SHARE; i++) {
            vec4 value = keys_or_values[(4u * four + i / SHARE) * PITCH + i % SHARE * ACROSS + across];
            [[unroll]] for (uint r = 0u; r < EACH; r++) add_weighted(sum_of(r, slice, i % SHARE), weights[r][i / SHARE], value);
        }
    }
}

// Moves `width` quads of each of `count` lines to shared memory. Past a line's end they are zeros.
void stage(uint operand, uint first_line, uint count, uint first_quad, uint width) {
    const uint BURST = 4u;  // loads in flight
    uint size = operand == V ? VALUE_QUADS : KEY_QUADS;
    [[dont_unroll]] for (uint first = 0u; first < count * width; first += BURST * WORKGROUP) {
        vec4 loaded[BURST];
        [[unroll]] for (uint turn = 0u; turn < BURST; turn++) {
            uint item = first + turn * WORKGROUP + gl_LocalInvocationID.x;
            loaded[turn] = quad_at(operand, line_start(operand, first_line + item / width) + min(first_quad + item % width, size - 1u));
        }
        // A compiler moves a load into the branch that uses it, so there is none where the sizes allow.
        [[unroll]] for (uint turn = 0u; turn < BURST; turn++) {
            uint item = first + turn * WORKGROUP + gl_LocalInvocationID.x, line = item / width, quad = item % width;
            bool is_needed = count * width % (BURST * WORKGROUP) == 0u || line < count;
            if (is_needed) share(operand, line, quad, first_quad + quad < size ? loaded[turn] : vec4(0));
        }
    }
}

void multiply_by_keys(uint first_key) {
    [[unroll]] for (uint r = 0u; r < EACH; r++) products[r] = vec4(0);
    [[dont_unroll]] for (uint quad = 0u; quad < KEY_QUADS; quad += KEY_SLICE) {
        barrier();
        if (KEY_QUADS > KEY_SLICE) stage(Q, 0u, ROWS, quad, KEY_SLICE);
        stage(K, first_key, KEY_TILE, quad, KEY_SLICE);
        barrier();
        add_products();
    }
}

void main() {
    uint first_quad = find_work() * VALUE_SLICES * SLICE;
    float peaks[EACH], totals[EACH];
    [[unroll]] for (uint r = 0u; r < EACH; r++) peaks[r] = LOWEST, totals[r] = 0.0;
    [[unroll]] for (uint i = 0u; i < EACH * VALUE_SLICES * SHARE; i++) sums[i] = vec4(0);
    if (KEY_QUADS <= KEY_SLICE) stage(Q, 0u, ROWS, 0u, KEY_SLICE);

    for (uint first_key = begin; first_key < end; first_key += KEY_TILE) {
        multiply_by_keys(first_key);
        [[unroll]] for (uint r = 0u; r < EACH; r++) {
            products[r] = scores_of(products[r], row_at(row_of(r)), first_key + 4u * across);
            exchange[row_of(r) * ACROSS + across] = largest(products[r]);
        }
        barrier();
        [[unroll]] for (uint r = 0u; r < EACH; r++) {
            float risen = peaks[r];
            [[unroll]] for (uint i = 0u; i < ACROSS; i++) risen = max(risen, exchange[row_of(r) * ACROSS + i]);
            float kept = weight_of(peaks[r], risen);
            vec4 weights = shared_weights[row_of(r) * WEIGHT_PITCH + across] = weights_of(products[r], risen);
            peaks[r] = risen;
            totals[r] = totals[r] * kept + sum_of_lanes(weights);
            [[unroll]] for (uint i = 0u; i < VALUE_SLICES * SHARE; i++) sum_of(r, 0u, i) *= kept;
        }
        [[unroll]] for (uint slice = 0u; slice < VALUE_SLICES; slice++) {
            if (slice > 0u) barrier();
            stage(V, first_key, KEY_TILE, first_quad + slice * SLICE, SLICE);
            barrier();
            add_values(slice);
        }
    }

    [[unroll]] for (uint r = 0u; r < EACH; r++) exchange[row_of(r) * ACROSS + across] = totals[r];
    barrier();
    [[unroll]] for (uint r = 0u; r < EACH; r++) {
        float total = 0.0;
        [[unroll]] for (uint i = 0u; i < ACROSS; i++) total += exchange[row_of(r) * ACROSS + i];
        [[unroll]] for (uint i = 0u; i < VALUE_SLICES * SHARE; i++) {
            store(row_of(r), first_quad + i * ACROSS + across, sum_of(r, 0u, i), peaks[r], total);
        }
    }
    store_without_hidden(uvec3(row_of(0u), DOWN, EACH), uvec3(first_quad + across, ACROSS, VALUE_SLICES * SHARE));
}
