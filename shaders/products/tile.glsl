// Which part of the product a workgroup computes.

layout(constant_id = 18) const uint TILE_ROWS = 1;
layout(constant_id = 19) const uint TILE_COLUMNS = 4;
layout(constant_id = 20) const uint DOWN = 1;    // how many share the tile's rows...
layout(constant_id = 21) const uint ACROSS = 1;  // ...and its columns

const uint ROWS = TILE_ROWS / DOWN, QUADS = TILE_COLUMNS / 4u / ACROSS;  // of one invocation

struct Tile {
    uint row, column, batch;  // the first of each
    uint split, begin, end;   // which part of the depth; empty, past the last workgroup
    bool exists;
};

// Tiles that run together form a band of a few rows, so that they share both operands in cache.
Tile tile_of_workgroup(uint batches_per_tile) {
    const uint BAND = 8u;
    uint down = ceil_div(rows, TILE_ROWS), across = ceil_div(columns, TILE_COLUMNS);
    uint split = flat_workgroup(), column = peel(split, down * across);
    uint batch = peel(split, ceil_div(batches, batches_per_tile)) * batches_per_tile;
    uint top = column / (BAND * across) * BAND;
    column -= top * across;
    uint row = top + peel(column, min(down - top, BAND));
    uint begin = split * split_depth, end = min(begin + split_depth, depth);
    bool exists = split == 0u || begin < depth;
    return Tile(row * TILE_ROWS, column * TILE_COLUMNS, batch, split, begin, end, exists);
}
