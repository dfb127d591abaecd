#version 450
// Products of matrices of float64, or without DOUBLES of 64-bit integers, at any strides. An
// invocation keeps a block of sums, and reads straight from the buffers: the arithmetic is slower
// than the loads on nearly every GPU. On a CPU, with ACROSS = 1, a whole subgroup reads the same b.
#extension GL_EXT_control_flow_attributes : require
#include "divide.glsl"
#include "grid.glsl"

#ifdef DOUBLES
#include "../double/double.glsl"
#define Element double
#define multiply_add fma
#else
#include "words.glsl"
#define Element uvec2
#define multiply_add(a, b, total) sum(total, wrapped_product(a, b))
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint ACROSS = 1;  // invocations side by side
layout(constant_id = 2) const uint ROWS = 1;    // of an invocation's block
layout(constant_id = 3) const uint COLUMNS = 1;
layout(constant_id = 4) const uint BATCH_RANK = 0;
const uint DOWN = WORKGROUP / ACROSS;

layout(binding = 0) readonly buffer A { Element a[]; };
layout(binding = 1) readonly buffer B { Element b[]; };
layout(binding = 2) writeonly buffer Result { Element result[]; };  // [splits, batches, rows, columns]
// For each batch axis, the innermost first: its Divisor, and a's and b's strides.
layout(binding = 3) readonly buffer Batch { uvec4 batch_axes[]; };

layout(push_constant) uniform Push {
    Divisor column_tiles, row_tiles, batches;
    uvec2 starts;         // of a and of b
    uvec2 line_strides;   // from row to row of a, and from column to column of b
    uvec2 depth_strides;
    uint rows, columns, depth;
    uint part;  // of the depth, for each split
};

#define EACH(i, count) [[unroll]] for (uint i = 0u; i < count; i++)

#ifdef DOUBLES
// The device may flush subnormals. From factors of at least 2^-450, no product or sum is one.
const uint LEAST_SAFE = 1023u - 450u << 21;
uint least = ~0u;  // of the high words without their signs, for the factors that are not zero

double noted(double factor) {
    uvec2 bits = bits_of(factor);
    if (MAY_FLUSH_DOUBLES) least = min(least, (bits.y << 1 | min(bits.x, 1u)) - 1u);
    return factor;
}

double careful_sum(uvec2 at, uint count) {
    double total = 0.0;
    for (uint k = 0u; k < count; k++, at += depth_strides) total = sum(total, product(a[at.x], b[at.y]));
    return total;
}
#else
#define noted(factor) factor
#endif

void main() {
    uint split = flat_workgroup(), local = gl_LocalInvocationID.x;
    uint first_column = peel(split, column_tiles) * ACROSS * COLUMNS + (ACROSS > 1u ? local % ACROSS : 0u);
    uint first_row = peel(split, row_tiles) * DOWN * ROWS + local / ACROSS;
    uint matrix = split, batch = peel(split, batches), begin = split * part;
    if (begin >= max(depth, 1u)) return;
    uvec2 at = starts + begin * depth_strides;
    EACH(axis, BATCH_RANK) at += peel(batch, Divisor(batch_axes[axis].x, batch_axes[axis].y)) * batch_axes[axis].zw;

    uint a_lines[ROWS], b_lines[COLUMNS], count = min(part, depth - begin);
    EACH(r, ROWS) a_lines[r] = at.x + min(first_row + r * DOWN, rows - 1u) * line_strides.x;
    EACH(c, COLUMNS) b_lines[c] = at.y + min(first_column + c * ACROSS, columns - 1u) * line_strides.y;
    Element sums[ROWS * COLUMNS], x[ROWS];
    EACH(i, ROWS * COLUMNS) sums[i] = Element(0);
    for (uint k = 0u; k < count; k++) {
        EACH(r, ROWS) x[r] = noted(a[a_lines[r] + k * depth_strides.x]);
        EACH(c, COLUMNS) {
            Element w = noted(b[b_lines[c] + k * depth_strides.y]);
            EACH(r, ROWS) sums[r * COLUMNS + c] = multiply_add(x[r], w, sums[r * COLUMNS + c]);
        }
    }
    EACH(r, ROWS) EACH(c, COLUMNS) {
        uint row = first_row + r * DOWN, column = first_column + c * ACROSS;
        if (row < rows && column < columns) result[(matrix * rows + row) * columns + column] = sums[r * COLUMNS + c];
    }
#ifdef DOUBLES
    for (uint i = 0u; MAY_FLUSH_DOUBLES && least < LEAST_SAFE && i < ROWS * COLUMNS; i++) {
        uvec2 place = uvec2(first_row + i / COLUMNS * DOWN, first_column + i % COLUMNS * ACROSS);
        if (place.x >= rows || place.y >= columns) continue;
        result[(matrix * rows + place.x) * columns + place.y] = careful_sum(at + place * line_strides, count);
    }
#endif
}
