#version 450
// Transposes through a shared tile, so that both the loads and the stores are contiguous.
//
// The output is a stack of slabs of `rows` by `columns` elements, where going down a column is
// contiguous in the source. First each invocation loads a block of BLOCK_ROWS by BLOCK_COLUMNS,
// which is whole words both ways, and turns it in registers. Then each stores 16 bytes of a row.
// A vector belongs to the tile that holds its first byte, so where rows are not a whole number
// of vectors the tile has 16 more bytes on its right.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint BYTES = 4;  // of an element, such as 3 for an RGB pixel
layout(constant_id = 2) const uint BLOCK_ROWS = 4;
layout(constant_id = 3) const uint BLOCK_COLUMNS = 1;
layout(constant_id = 4) const uint TILE_ROWS = 32;
layout(constant_id = 5) const uint TILE_COLUMNS = 32;
layout(constant_id = 6) const uint LOAD_BYTES = 16;  // the alignment of blocks: 16, 4 or 1
layout(constant_id = 7) const bool RAGGED = false;   // rows are not a whole number of vectors
layout(constant_id = 8) const bool WIDE_LOADS = false;  // a CPU pays for each word of a vector
layout(constant_id = 9) const bool EVEN = false;  // a block's columns are evenly spaced in the source
layout(constant_id = 20) const uint MOST_BURST = 1;  // blocks that an invocation asks for at once

#include "unaligned.glsl"
#include "divide.glsl"
#include "grid.glsl"
#include "layout_codes.glsl"
#include "one_source.glsl"

layout(push_constant) uniform Push {
    Divisor tiles_down;
    Divisor tiles_across;
    uint slabs;
    uint rows;
    uint columns;
    uint last_word;  // of the source
    uint map[PUSH_MAP_WORDS];
};

#include "index_map.glsl"

const uint PIECE = BYTES % 4u == 0u ? 4u : BYTES % 2u == 0u ? 2u : 1u;
const uint COLUMN_WORDS = BLOCK_ROWS * BYTES / 4u;
const uint ROW_WORDS = BLOCK_COLUMNS * BYTES / 4u;
const uint VECTORS_ACROSS = TILE_COLUMNS * BYTES / 16u;
const uint BLOCKS_DOWN = TILE_ROWS / BLOCK_ROWS;
const uint BLOCKS_ACROSS = (4u * VECTORS_ACROSS + (RAGGED ? 4u : 0u) + ROW_WORDS - 1u) / ROW_WORDS;
const uint BLOCKS = BLOCKS_DOWN * BLOCKS_ACROSS;
const uint PITCH = BLOCKS_ACROSS * ROW_WORDS | 1u;  // odd, to spread a column over the banks
const uint BURSTS = (BLOCKS + MOST_BURST * WORKGROUP - 1u) / (MOST_BURST * WORKGROUP);
const uint BURST = (BLOCKS + BURSTS * WORKGROUP - 1u) / (BURSTS * WORKGROUP);

shared uint tile[TILE_ROWS * PITCH];

uint blocks[BURST * BLOCK_COLUMNS * COLUMN_WORDS];

void load_column(uint column, uint address) {
    uint first = column * COLUMN_WORDS;
    if (LOAD_BYTES == 16u || WIDE_LOADS && COLUMN_WORDS == 4u) {
        uvec4 vector = to_words(source_vectors[address / 16u]);
        if (LOAD_BYTES < 16u) {
            uvec4 next = to_words(source_vectors[min(address / 16u + 1u, last_word / 4u)]);
            vector = realigned(vector, next, address % 16u, LOAD_BYTES);
        }
        [[unroll]] for (uint word = 0u; word < COLUMN_WORDS; word++) {
            blocks[first + word] = vector[word];
        }
        return;
    }
    uint low = source_words[address / 4u];
    [[unroll]] for (uint word = 0u; word < COLUMN_WORDS; word++) {
        uint high = source_words[min(address / 4u + word + 1u, last_word)];
        blocks[first + word] = LOAD_BYTES == 4u ? low : shifted(low, high, address % 4u);
        low = high;
    }
}

uint turned_word(uint block, uint row, uint word) {
    uint value = 0u;
    [[unroll]] for (uint to = 0u; to < 4u; to += PIECE) {
        uint column = block * BLOCK_COLUMNS + (4u * word + to) / BYTES;
        uint from = row * BYTES + (4u * word + to) % BYTES;
        uint bits = blocks[column * COLUMN_WORDS + from / 4u] >> (from % 4u * 8u);
        value |= (bits & ~0u >> (32u - 8u * PIECE)) << (8u * to);
    }
    return value;
}

// Past a row's end the map leads to the next row's start, which is what the output holds there.
void load_block(uint block, uint position, uint slab_end) {
    Run first = follow_map(min(position, slab_end - 1u));
    [[unroll]] for (uint column = 0u; column < BLOCK_COLUMNS; column++) {
        bool follows = EVEN || column == 0u;
        uint address = follows ? first.address + column * first.step
                               : follow_map(min(position + column, slab_end - 1u)).address;
        load_column(block * BLOCK_COLUMNS + column, address * BYTES);
    }
}

void share_block(uint block, uint item) {
    uint corner = item % BLOCKS_DOWN * BLOCK_ROWS * PITCH + item / BLOCKS_DOWN * ROW_WORDS;
    [[unroll]] for (uint row = 0u; row < BLOCK_ROWS; row++) {
        [[unroll]] for (uint word = 0u; word < ROW_WORDS; word++) {
            tile[corner + row * PITCH + word] = turned_word(block, row, word);
        }
    }
}

uvec4 tile_vector(uint row, uint byte) {
    uint first = row * PITCH + byte / 4u;
    uvec4 value;
    [[unroll]] for (uint word = 0u; word < 4u; word++) {
        value[word] = tile[first + word];
        if (RAGGED && PIECE < 4u) {
            value[word] = shifted(value[word], tile[first + word + 1u], byte % 4u);
        }
    }
    return value;
}

// The one vector that runs on into the next slab, of which the tile holds nothing.
uvec4 straddling_vector(uint start) {
    uvec4 value = uvec4(0u);
    [[dont_unroll]] for (uint first = start; first < start + 16u; first += 4u * PIECE) {
        [[unroll]] for (uint i = 0u; i < 4u; i++) {
            uint byte = first + i * PIECE, position = min(byte / BYTES, slabs * rows * columns - 1u);
            uint address = follow_map(position).address * BYTES + byte % BYTES;
            uvec4 next = uvec4(value.yzw, source_words[address / 4u] >> (address % 4u * 8u));
            value = PIECE == 4u ? next : shifted(value, next.w, PIECE);
        }
    }
    return value;
}

void main() {
    uint slab = flat_workgroup();
    uint left = peel(slab, tiles_across) * TILE_COLUMNS;
    uint top = peel(slab, tiles_down) * TILE_ROWS;
    if (slab >= slabs) return;
    uint slab_end = (slab + 1u) * rows * columns;

    for (uint first = gl_LocalInvocationID.x; first < BLOCKS; first += BURST * WORKGROUP) {
        bool exists = true;
        [[unroll]] for (uint block = 0u; block < BURST; block++) {
            uint item = min(first + block * WORKGROUP, BLOCKS - 1u);
            uint row = top + item % BLOCKS_DOWN * BLOCK_ROWS, column = left + item / BLOCKS_DOWN * BLOCK_COLUMNS;
            exists = row < rows && column < columns + (RAGGED ? 16u : 0u);
            // A branch would end the burst, so the tile's first block stands in for a missing one.
            if (BURST > 1u && !exists) row = top, column = left;
            if (BURST > 1u || exists) load_block(block, (slab * rows + row) * columns + column, slab_end);
        }
        [[unroll]] for (uint block = 0u; block < BURST; block++) {
            uint item = first + block * WORKGROUP;
            bool always = ((BURSTS - 1u) * BURST + block + 1u) * WORKGROUP <= BLOCKS;  // or its load would sink here
            if (BURST > 1u ? always || item < BLOCKS : exists) share_block(block, item);
        }
    }
    barrier();

    const uint NONE = ~0u;
    uint straddler = NONE;
    for (uint item = gl_LocalInvocationID.x; item < TILE_ROWS * VECTORS_ACROSS; item += WORKGROUP) {
        uint row = item / VECTORS_ACROSS;
        uint row_start = (slab * rows + top + row) * columns * BYTES;
        uint byte = item % VECTORS_ACROSS * 16u + (RAGGED ? -row_start % 16u : 0u);
        if (top + row >= rows || left * BYTES + byte >= columns * BYTES) continue;
        uint start = row_start + left * BYTES + byte;
        if (RAGGED && start + 16u > slab_end * BYTES) straddler = start;
        else result[start / 16u] = to_vector(tile_vector(row, byte));
    }
    if (straddler != NONE) result[straddler / 16u] = to_vector(straddling_vector(straddler));
}
