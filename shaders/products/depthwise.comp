#version 450
// A convolution in which each output channel reads one input channel. Here k counts taps, and
// vectors run along the channels. An invocation takes a strip of ROWS neighbouring pixels, which
// share the weights and, as compilers merge equal loads, most of the input.
#include "parameters.glsl"
#include "operands.glsl"
#include "epilogue.glsl"
#include "tile.glsl"

// The taps that are loaded together: one, or whole rows of the window.
layout(constant_id = 22) const uint TAPS_ACROSS = 1;
layout(constant_id = 23) const uint TAPS_DOWN = 1;
layout(constant_id = 24) const uint STRIDE = 1;  // across, as is the dilation; only strips need them
layout(constant_id = 25) const uint DILATION = 1;
layout(constant_id = 9) const bool W_OFFSET = false;  // w's zero point is not 0

Quad centred(Loading loading, uint operand, uint type) {
#if FLOATS
    return widen(awaited(loading, operand), type);
#else
    bool offset = BYTES_OF(type) == 1u && (operand == X || W_OFFSET);
    return widen(awaited(loading, operand), type) - (offset ? zero_point(operand, type) : 0);
#endif
}

Quad x_quad(Row row, uvec2 offset, uint column) {
    Loading loading = nothing_loaded(X);
    [[unroll]] for (uint lane = 0; lane < 4u; lane += X_PIECE) {
        uint channel = (column + lane) / (MULTIPLIED ? columns / channels.value : 1u);
        load_piece(loading, X, lane, pixel_run(row, offset, channel, true));
    }
    return part_of(centred(loading, X, X_TYPE));
}

Quad w_quad(uint tap, uint column) {
    Loading loading = nothing_loaded(W);
    [[unroll]] for (uint lane = 0; lane < 4u; lane += W_PIECE) {
        uint start = W_ACROSS ? tap * columns + column + lane : (column + lane) * depth + tap;
        Run run = W_ACCESS == ACCESS_VECTORS ? Run(start, 0u, 4u) : run_of(start, column + lane, columns);
        load_piece(loading, W, lane, run);
    }
    return centred(loading, W, W_TYPE);
}

void emit_pixel(Quad value, Columns at, uint image_index, uvec2 pixel) {
    if (SPLIT) emit(value, at, batch, tile.split, (image_index * result.x + pixel.x) * result.y + pixel.y);
    else emit(value, at, place_of_pixel(batch, image_index, pixel));
}

// The host gives rows_across in strips, and the stride across from one strip to the next.
void convolve(uint strip, uint column) {
    Columns at = columns_at(batch, column);
    Row row = x_row(batch, strip);
    Quad sums[ROWS];
    [[unroll]] for (uint r = 0; r < ROWS; r++) sums[r] = Quad(0);
    for (uint tap = tile.begin; tap < tile.end; tap += TAPS_DOWN * TAPS_ACROSS) {
        uvec2 first = tap_at(tap) * spread;
        [[unroll]] for (uint i = 0; i < TAPS_DOWN * TAPS_ACROSS; i++) {
            Quad w = w_quad(tap + i, column);
            uint down = first.x + i / TAPS_ACROSS * spread.x, across = i % TAPS_ACROSS;
            [[unroll]] for (uint r = 0; r < ROWS; r++) {
                uint right = ROWS > 1u ? r * STRIDE + across * DILATION : across * spread.y;
                sums[r] += x_quad(row, uvec2(down, (TAPS_ACROSS == 1u ? first.y : 0u) + right), column) * w;
            }
        }
    }
    uvec2 pixel = peel_pixel(strip) * uvec2(1u, ROWS);
    [[unroll]] for (uint r = 0; r < ROWS; r++, pixel.y++) {
        if (r == 0u || pixel.y < result.y) emit_pixel(sums[r], at, strip, pixel);
    }
}

// Neighbouring invocations take neighbouring channels if ACROSS > 1, and otherwise strips.
void main() {
    batch = batch_at(0u);
    uint strip, column, quads = ceil_div(columns, 4u);
    if (ACROSS > 1u) {
        strip = flat_workgroup();
        peel_split(strip, ceil_div(strips * quads, WORKGROUP));
        strip = strip * WORKGROUP + gl_LocalInvocationID.x;
        column = 4u * peel(strip, quads);
    } else {
        strip = flat_workgroup();
        peel_split(strip, ceil_div(strips, DOWN) * ceil_div(quads, QUADS));
        column = TILE_COLUMNS * peel(strip, ceil_div(quads, QUADS));
        strip = strip * DOWN + gl_LocalInvocationID.x;
    }
    for (uint q = 0; q < QUADS && column + 4u * q < columns; q++) {
        if (strip < strips) convolve(strip, column + 4u * q);
    }
}
