#version 450
// Drops each pick whose place a later pick also has. Picks meet in a hash table of two slots for
// each, so the cost does not depend on the tensor's size. They may come in any order: of two that
// meet, the earlier is dropped.

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;

#include "grid.glsl"
#include "layout_codes.glsl"

layout(binding = 0) buffer Places { uint places[]; };
layout(binding = 1) buffer Claims { uint claims[]; };  // a place and its latest pick, each plus 1

layout(push_constant) uniform Push { uint picks; };

uint first_slot(uint place) {
    const uint GOLDEN = 0x9e3779b9u;
    uint hash = place * GOLDEN, slot, rest;
    umulExtended((hash ^ hash >> 15) * GOLDEN, 2u * picks, slot, rest);
    return slot;
}

void main() {
    uint pick = flat_invocation();
    if (pick >= picks) return;
    uint place = places[pick];
    if (place == PLACE_DROPPED) return;
    uint slot = first_slot(place);
    uint held = atomicCompSwap(claims[2u * slot], 0u, place + 1u);
    while (held != 0u && held != place + 1u) {
        slot = slot + 1u == 2u * picks ? 0u : slot + 1u;
        held = atomicCompSwap(claims[2u * slot], 0u, place + 1u);
    }
    uint rival = atomicMax(claims[2u * slot + 1u], pick + 1u);
    if (rival != 0u) places[min(rival - 1u, pick)] = PLACE_DROPPED;
}
