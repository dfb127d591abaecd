#version 450
// The product through shared memory. Each invocation's rows and quads are interleaved with its
// neighbours', so that they read shared memory without conflict.
#include "parameters.glsl"
#include "multiply.glsl"
#include "epilogue.glsl"
#include "tile.glsl"
#include "staging.glsl"
#include "block.glsl"

// Vectors multiplied in one stretch of code. A compiler loads all their operands first.
layout(constant_id = 23) const uint STRETCH = 1;

shared uvec4 slices[STAGES * STAGE];

#define x_slice(stage, vector, row) slices[(stage) * STAGE + (vector) * X_PITCH + (row)]
#define w_slice(stage, i, vector, quad) slices[(stage) * STAGE + W_START + ((i) * VECTORS + (vector)) * W_PITCH + (quad)]
#define down (gl_LocalInvocationID.x / ACROSS)
#define across (gl_LocalInvocationID.x % ACROSS)

void share_x(uint stage, uint line, uint vector, uvec4 value) { x_slice(stage, vector, line) = value; }

void share_w(uint stage, uint line, uint vector, uvec4 value) {
    if (W_ACROSS) w_slice(stage, line % 4u, line / 4u, vector) = value;
    else w_slice(stage, line % 4u, vector, line / 4u) = value;
}

#if PACKED && !DOT_PRODUCT
// With no dot product, floats multiply fastest. They hold a slice's sum of 9-bit products exactly.
vec4 slice_sums[QUADS * ROWS];
#define TARGET slice_sums
#else
#define TARGET sums
#endif

void multiply_vector(uint stage, uint vector) {
    uvec4 x[ROWS], w[4];
    [[unroll]] for (uint r = 0; r < ROWS; r++) x[r] = x_slice(stage, vector, r * DOWN + down);
    [[unroll]] for (uint q = 0; q < QUADS; q++) {
        [[unroll]] for (uint i = 0; i < 4u; i++) w[i] = w_slice(stage, i, vector, q * ACROSS + across);
        [[unroll]] for (uint r = 0; r < ROWS; r++) accumulate(TARGET[q * ROWS + r], x[r], w);
    }
}

void multiply_slice(uint stage) {
#if PACKED && !DOT_PRODUCT
    [[unroll]] for (uint i = 0; i < QUADS * ROWS; i++) slice_sums[i] = vec4(0);
#endif
    [[dont_unroll]] for (uint first = 0; first < VECTORS; first += STRETCH) {
        [[unroll]] for (uint i = 0; i < STRETCH; i++) multiply_vector(stage, first + i);
    }
#if PACKED && !DOT_PRODUCT
    [[unroll]] for (uint i = 0; i < QUADS * ROWS; i++) sums[i] += ivec4(slice_sums[i]);
#endif
}

Columns columns_of_quad(uint quad) { return columns_in_tile(4u * (quad * ACROSS + across)); }

void emit_from_block(Quad value, Columns at, uint quad, uint row) { emit_in_tile(value, at, row * DOWN + down); }

void main() {
    find_tile(1u);
    clear_block();
    multiply_slices();
    emit_block(columns_of_quad(0u));
}
