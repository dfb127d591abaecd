#version 450
// A convolution in which each output channel reads one input channel. Here k counts taps, and
// vectors run along the channels. An invocation's ROWS pixels share each load of the weights.
#include "parameters.glsl"
#include "operands.glsl"
#include "epilogue.glsl"
#include "tile.glsl"

layout(constant_id = 22) const uint TAPS = 1;  // loaded together; it divides the window's width

Quad centred(uvec4 vector, uint operand, uint type) {
#if FLOATS
    return widen(vector, type);
#else
    return widen(vector, type) - (BYTES_OF(type) == 1u ? zero_point(operand, type) : 0);
#endif
}

Quad x_quad(Row row, uvec2 offset, uint column) {
    uvec4 vector = x_zeros();
    [[unroll]] for (uint lane = 0; lane < 4u; lane += X_PIECE) {
        uint channel = (column + lane) / (MULTIPLIED ? columns / channels.value : 1u);
        load_piece(vector, X, lane, pixel_run(row, offset, channel, true));
    }
    return centred(vector, X, X_TYPE);
}

Quad w_quad(uint tap, uint column) {
    uvec4 vector = uvec4(0);
    [[unroll]] for (uint lane = 0; lane < 4u; lane += W_PIECE) {
        uint start = W_ACROSS ? tap * columns + column + lane : (column + lane) * depth + tap;
        load_piece(vector, W, lane, run_of(start, column + lane, columns));
    }
    return centred(vector, W, W_TYPE);
}

void main() {
    Tile tile = tile_of_workgroup(1u);
    if (!tile.exists) return;
    Batch batch = batch_at(0u);
    uint row = tile.row + gl_LocalInvocationID.x / ACROSS;
    uint column = tile.column + gl_LocalInvocationID.x % ACROSS * 4u;

    Row x_rows[ROWS];
    [[unroll]] for (uint r = 0; r < ROWS; r++) {
        x_rows[r] = x_row(batch, min(row + r * DOWN, rows - 1u));
    }

    for (uint q = 0; q < QUADS && column < columns; q++, column += 4u * ACROSS) {
        Quad sums[ROWS];
        [[unroll]] for (uint r = 0; r < ROWS; r++) sums[r] = Quad(0);
        for (uint tap = tile.begin; tap < tile.end; tap += TAPS) {
            uvec2 first = tap_at(tap);
            [[unroll]] for (uint i = 0; i < TAPS; i++) {
                Quad w = w_quad(tap + i, column);
                uvec2 offset = (first + uvec2(0, i)) * spread;
                [[unroll]] for (uint r = 0; r < ROWS; r++) {
                    sums[r] += x_quad(x_rows[r], offset, column) * w;
                }
            }
        }
        [[unroll]] for (uint r = 0; r < ROWS; r++) {
            emit(sums[r], batch, tile.split, row + r * DOWN, column);
        }
    }
}
