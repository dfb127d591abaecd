// Follows an IndexMap, as index_map.py encodes it. The shader declares `uint map[PUSH_MAP_WORDS]`
// among its push constants; a longer map comes in a buffer.
#ifndef INDEX_MAP_GLSL
#define INDEX_MAP_GLSL

#include "divide.glsl"
#include "layout_codes.glsl"
#include "run.glsl"

layout(constant_id = 10) const uint RANK = 1;
layout(constant_id = 11) const uint FRONT_RANK = 0;  // of a map that is applied first, if any
layout(constant_id = 12) const uint BORDER = BORDER_NONE;
layout(constant_id = 13) const bool ROWS_JOIN = false;  // the two innermost axes are contiguous
layout(constant_id = 14) const bool MAP_IN_TABLE = false;
layout(constant_id = 15) const bool SHALLOW = false;  // borders are narrower than what they repeat

layout(binding = 2) readonly buffer LongMap { uint long_map[]; };

uint map_word(uint index) { return MAP_IN_TABLE ? long_map[index] : map[index]; }

// The coordinate that `at`, which is outside [0, extent), repeats.
uint fold(uint at, uint extent) {
    bool low = int(at) < 0;
    if (BORDER == BORDER_EDGE) return low ? 0u : extent - 1u;
    if (SHALLOW && BORDER == BORDER_WRAP) return low ? at + extent : at - extent;
    if (BORDER == BORDER_WRAP) return low ? extent - 1u - ~at % extent : at % extent;
    uint doubled_edge = BORDER == BORDER_SYMMETRIC ? 1u : 0u;
    if (SHALLOW) return (low ? -doubled_edge : 2u * extent - 2u + doubled_edge) - at;
    uint period = max(2u * (extent - 1u + doubled_edge), 1u);
    uint phase = (low ? -at - doubled_edge : at) % period;
    return phase < extent ? phase : period - doubled_edge - phase;
}

// Applies the map whose words start at `first`: an offset, then its axes from the innermost.
Run follow_axes(uint position, uint first, uint rank, bool bordered) {
    Run run = Run(0u, map_word(first), 0u, map_word(first + 3u));
    [[unroll]] for (uint axis = 0u; axis < rank; axis++) {
        uint words = first + 1u + axis * (bordered ? 5u : 3u);
        Divisor size = Divisor(map_word(words), map_word(words + 1u));
        uint at = position;
        if (axis + 1u < rank) at = peel(position, size);
        uint remaining = size.value - at;
        if (bordered) {
            uint extent = map_word(words + 4u);
            at -= map_word(words + 3u);
            if (at < extent) {
                remaining = extent - at;
            } else if (BORDER == BORDER_CONSTANT) {
                run.source = NO_SOURCE;
                if (int(at) < 0) remaining = -at;
            } else {
                at = fold(at, extent);
                remaining = 1u;
            }
        }
        uint stride = map_word(words + 2u);
        run.address += at * stride;
        if (axis == 0u) run.count = remaining;
        if (axis == 1u && bordered && ROWS_JOIN) run.count += (remaining - 1u) * stride;
    }
    return run;
}

Run follow_map(uint position) {
    if (FRONT_RANK == 0u) return follow_axes(position, 0u, RANK, BORDER != BORDER_NONE);
    Run front = follow_axes(position, 0u, FRONT_RANK, false);
    Run run = follow_axes(front.address, 1u + 3u * FRONT_RANK, RANK, BORDER != BORDER_NONE);
    run.count = min(front.count, front.step == 1u ? run.count : (run.count - 1u) / front.step + 1u);
    run.step *= front.step;
    return run;
}

#endif
