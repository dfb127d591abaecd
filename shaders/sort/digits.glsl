// One pass of a radix sort of rows, by one byte of the keys. A workgroup has a tile of one row.
#ifndef DIGITS_GLSL
#define DIGITS_GLSL

#include "order.glsl"

layout(constant_id = 2) const uint ITEMS = 8;  // for each invocation
// TYPE for the op's own operand and result. Between passes, a narrow element has a word.
layout(constant_id = 3) const uint SOURCE_TYPE = TYPE_FLOAT32;

layout(binding = 0) readonly buffer Source { uint source[]; };

layout(push_constant) uniform Push {
    Order order;
    Divisor tiles;  // in a row
    uint row_length;
    uint shift;          // of the digit, in bits
    uint source_places;  // where the elements' first places are in the source; 0 in the first pass
    bool wants_elements;
    bool wants_places;
};

const uint DIGITS = 256u, TILE = ITEMS * WORKGROUP;

struct Tile {
    uint row;
    uint number;
    uint start;  // the index of its first element
    uint count;
};

Tile own_tile() {
    uint row = flat_workgroup(), number = peel(row, tiles);
    return Tile(row, number, row * row_length + number * TILE, min(row_length - number * TILE, TILE));
}

uint index_in(Tile tile, uint offset) { return tile.start + min(offset, tile.count - 1u); }

uvec2 element_in(Tile tile, uint offset) {
    uint index = index_in(tile, offset);
    return load_element(source, index, SOURCE_TYPE);
}

uint digit_of(uvec2 element) {
    uvec2 key = key_in(order, element);
    return (WIDE && shift >= 32u ? key.y : key.x) >> (shift & 31u) & DIGITS - 1u;
}

#endif
