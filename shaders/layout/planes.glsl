// A block of PLANES vectors, held in registers and read back transposed.
#ifndef PLANES_GLSL
#define PLANES_GLSL

layout(constant_id = 3) const uint PLANES = 2;
layout(constant_id = 4) const uint BYTES = 4;  // of an element: 1, 2, 4 or 8

const uint ELEMENTS_PER_VECTOR = 16u / BYTES;
const uint PIECE = BYTES < 4u ? BYTES : 4u;  // the bytes that move together within a word

uvec4 block[PLANES];

// Vector number `part` of the block's transpose, taking the block as a matrix of `rows` rows.
uvec4 transposed(uint part, uint rows) {
    uint columns = PLANES * ELEMENTS_PER_VECTOR / rows;
    uvec4 value = uvec4(0u);
    [[unroll]] for (uint to = 0u; to < 16u; to += PIECE) {
        uint element = (16u * part + to) / BYTES;
        uint from = (element % rows * columns + element / rows) * BYTES + to % BYTES;
        uint bits = block[from / 16u][from / 4u % 4u] >> (from % 4u * 8u);
        value[to / 4u] |= (bits & ~0u >> (32u - 8u * PIECE)) << (to % 4u * 8u);
    }
    return value;
}

#endif
