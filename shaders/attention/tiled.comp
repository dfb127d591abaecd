#version 450
// Attention through shared memory, a tile of keys at a time. Eight invocations share a row: each
// has four of the tile's scores, and two quads of each slice of the values.
#if COOPERATIVE
#define FLOATS 1
#include "../products/fragments.glsl"
#endif
#include "operands.glsl"

layout(constant_id = 13) const uint KEY_SLICE = 16;    // quads of each key in shared memory at once
layout(constant_id = 14) const uint VALUE_SLICES = 1;  // that a workgroup sums

const uint ACROSS = KEY_TILE / 4u, DOWN = WORKGROUP / ACROSS, EACH = ROWS / DOWN;
const uint SLICE = 16u, SHARE = SLICE / ACROSS;  // quads of each value; an invocation's part of them

#define across (gl_LocalInvocationID.x % ACROSS)
#define row_of(r) ((r) * DOWN + gl_LocalInvocationID.x / ACROSS)

vec4 products[EACH], sums[EACH * VALUE_SLICES * SHARE];
#define sum_of(r, slice, i) sums[((r) * VALUE_SLICES + (slice)) * SHARE + (i)]

#if COOPERATIVE
#include "on_fragments.glsl"
#else
#include "in_registers.glsl"
#endif

shared float exchange[ROWS * ACROSS];

// Moves `width` quads of each of `count` lines to shared memory. Past a line's end they are zeros.
void stage(uint operand, uint first_line, uint count, uint first_quad, uint width) {
    const uint BURST = 8u;  // loads in flight
    uint size = operand == V ? VALUE_QUADS : KEY_QUADS;
    [[dont_unroll]] for (uint first = 0u; first < count * width; first += BURST * WORKGROUP) {
        [[unroll]] for (uint turn = 0u; turn < BURST; turn++) {
            if (turn * WORKGROUP < count * width) {
                uint item = first + turn * WORKGROUP + gl_LocalInvocationID.x;
                uint line = item / width, quad = item % width;
                Staged value = staged(operand, line_start(operand, first_line + line) + min(first_quad + quad, size - 1u));
                if (line < count) share(operand, line, quad, first_quad + quad < size ? value : Staged(0));
            }
        }
    }
}

void multiply_by_keys(uint first_key) {
    clear_products();
    [[dont_unroll]] for (uint quad = 0u; quad < KEY_QUADS; quad += KEY_SLICE) {
        barrier();
        if (KEY_QUADS > KEY_SLICE) stage(Q, 0u, ROWS, quad, KEY_SLICE);
        stage(K, first_key, KEY_TILE, quad, KEY_SLICE);
        barrier();
        add_products();
    }
    collect_products();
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
            vec4 weights = share_weights(row_of(r), weights_of(products[r], risen));
            peaks[r] = risen;
            totals[r] = totals[r] * kept + ((weights.x + weights.y) + (weights.z + weights.w));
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
}
