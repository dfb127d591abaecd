#version 450
// How often each digit occurs in each tile.
#include "digits.glsl"

layout(binding = 1) writeonly buffer Counts { uint counts[]; };  // [rows, tiles, DIGITS]

shared uint tile_counts[DIGITS];

void main() {
    uint local = gl_LocalInvocationID.x;
    Tile tile = own_tile();
    for (uint digit = local; digit < DIGITS; digit += WORKGROUP) tile_counts[digit] = 0u;
    uint digits[ITEMS];
    [[unroll]] for (uint i = 0u; i < ITEMS; i++) digits[i] = digit_of(element_in(tile, local + i * WORKGROUP));
    barrier();
    [[unroll]] for (uint i = 0u; i < ITEMS; i++) {
        atomicAdd(tile_counts[digits[i]], uint(local + i * WORKGROUP < tile.count));
    }
    barrier();
    for (uint digit = local; digit < DIGITS; digit += WORKGROUP) {
        counts[flat_workgroup() * DIGITS + digit] = tile_counts[digit];
    }
}
