#version 450
// Adds one array of indices, broadcast by the map, to the places that the arrays before it gave.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const bool IS_FIRST = true;
layout(constant_id = 2) const bool CLAMPS = true;
layout(constant_id = 4) const bool CLEARS_CLAIMS = false;  // for last_picks.comp

#include "grid.glsl"
#include "indices.glsl"
#include "layout_codes.glsl"

layout(binding = 0) buffer Places { uint places[]; };
layout(binding = 1) writeonly buffer Claims { uvec4 claims[]; };

layout(push_constant) uniform Push {
    uint picks;
    uint size;
    uint stride;
    uint site;
    uint map[PUSH_MAP_WORDS];
};

#include "index_map.glsl"

void main() {
    uint pick = flat_invocation();
    if (pick >= picks) return;
    uint own = follow_map(pick).address;
    uint index = CLAMPS ? clamped_index_at(own, size) : index_at(own, size);
    uint place = IS_FIRST ? 0u : places[pick];
    places[pick] = index < size && place != PLACE_DROPPED ? place + index * stride : PLACE_DROPPED;
    if (CLEARS_CLAIMS) claims[pick] = uvec4(0u);
    REPORT_FAULT();
}
