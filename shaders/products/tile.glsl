// Which part of the product a workgroup computes.

layout(constant_id = 18) const uint TILE_ROWS = 1;
layout(constant_id = 19) const uint TILE_COLUMNS = 4;
layout(constant_id = 20) const uint DOWN = 1;    // how many share the tile's rows...
layout(constant_id = 21) const uint ACROSS = 1;  // ...and its columns

const uint ROWS = TILE_ROWS / DOWN, QUADS = TILE_COLUMNS / 4u / ACROSS;  // of one invocation

struct Tile {
    uint row, column, batch;  // the first of each
    uint split, begin, end;   // which part of the depth
};

Tile tile;
Batch batch;

// Takes the split, which is outermost, off a count of which each split has `each`.
void peel_split(inout uint count, uint each) {
    tile.split = SPLIT ? count / each : 0u;
    count -= tile.split * each;
    tile.begin = tile.split * split_depth;
    tile.end = SPLIT ? min(tile.begin + split_depth, depth) : depth;
}

// Tiles that run together form a band of a few rows, so that they share both operands in cache.
void find_tile(uint batches_per_tile) {
    const uint BAND = 8u;
    uint down = ceil_div(rows, TILE_ROWS), across = ceil_div(columns, TILE_COLUMNS);
    uint rest = flat_workgroup();
    peel_split(rest, down * across * ceil_div(batches, batches_per_tile));
    tile.batch = BATCHED ? rest / (down * across) : 0u;
    rest -= tile.batch * down * across;
    uint top = rest / (BAND * across) * BAND;
    rest -= top * across;
    tile.row = (top + peel(rest, min(down - top, BAND))) * TILE_ROWS;
    tile.column = rest * TILE_COLUMNS;
    tile.batch *= batches_per_tile;
    batch = batch_at(tile.batch);
}
