#version 450
// Moves each element, and its first place, to where its digit belongs. A tile is first sorted in
// shared memory, so that neighbouring invocations write neighbouring words.
#include "ranks.glsl"
#include "prefix.glsl"

layout(constant_id = 4) const uint RESULT_TYPE = TYPE_FLOAT32;

// [rows, tiles + 1, DIGITS]: the counts of the tiles before each, and then of them all.
layout(binding = 1) readonly buffer Counts { uint counts[]; };
layout(binding = 2) buffer Result { uint result[]; };
layout(binding = 3) writeonly buffer Places { uint places[]; };

shared uint distances[DIGITS];  // from a position in the sorted tile to an index in the result
shared uint words[TILE];

// Turns `seen` into each warp's first position in the sorted tile, and fills `distances`.
void lay_out(Tile tile) {
    uint row_counts = tile.row * (tiles.value + 1u) * DIGITS;
    uint in_tile = 0u, in_result = tile.row * row_length;
    for (uint first = 0u; first < DIGITS; first += WORKGROUP) {
        uint digit = first + local_index(), count = 0u, total;
        for (uint warp = 0u; warp < WARPS; warp++) count += seen[warp * DIGITS + digit];
        uint position = in_tile + sum_before(count, total);
        in_tile += total;
        barrier();
        uint index = in_result + sum_before(counts[row_counts + tiles.value * DIGITS + digit], total);
        in_result += total;
        distances[digit] = index + counts[row_counts + tile.number * DIGITS + digit] - position;
        for (uint warp = 0u; warp < WARPS; warp++) {
            count = seen[warp * DIGITS + digit];
            seen[warp * DIGITS + digit] = position;
            position += count;
        }
        barrier();
    }
}

#define EACH_ITEM [[unroll]] for (uint i = 0u; i < ITEMS; i++)

void sort_words(inout uint held[ITEMS], uint positions[ITEMS]) {
    EACH_ITEM words[positions[i]] = held[i];
    barrier();
    EACH_ITEM held[i] = words[local_index() + i * WORKGROUP];
    barrier();
}

void main() {
    uint local = local_index(), warp = local / WARP, first = warp * WARP * ITEMS + local % WARP;
    Tile tile = own_tile();
    uint low[ITEMS], high[ITEMS], positions[ITEMS], indices[ITEMS];
    EACH_ITEM {
        uvec2 element = element_in(tile, first + i * WARP);
        low[i] = element.x;
        high[i] = element.y;
    }
    for (uint at = local; at < WARPS * DIGITS; at += WORKGROUP) seen[at] = 0u;
    start_ranking();
    barrier();
    EACH_ITEM {
        // What lies past the row's end stays last.
        uint digit = first + i * WARP < tile.count ? digit_of(uvec2(low[i], high[i])) : DIGITS - 1u;
        positions[i] = next_rank(digit) * DIGITS + digit;
    }
    barrier();
    lay_out(tile);
    EACH_ITEM positions[i] = positions[i] / DIGITS + seen[warp * DIGITS + positions[i] % DIGITS];

    sort_words(low, positions);
    if (WIDE) sort_words(high, positions);
    EACH_ITEM {
        uvec2 element = uvec2(low[i], high[i]);
        uint position = local + i * WORKGROUP;
        indices[i] = position + distances[digit_of(element)];
        if (wants_elements && position < tile.count) store_element(result, indices[i], element, RESULT_TYPE);
    }
    if (!wants_places) return;
    EACH_ITEM {
        uint index = index_in(tile, first + i * WARP);
        low[i] = source_places == 0u ? index - tile.row * row_length : source[source_places + index];
    }
    sort_words(low, positions);
    EACH_ITEM if (local + i * WORKGROUP < tile.count) { store_place(indices[i], low[i]); }
}
