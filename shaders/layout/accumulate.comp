#version 450
// Adds values, which are [outer, entries, inner], to a selection whose picks are sorted by place.
// The order of each sum is fixed, so it has the same bits on every device.
//
// The first entry of a place adds those that follow it, for up to two blocks. A place with more
// leaves them to PARTIAL, which sums each further block into an entry for the next round.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint UNIT = 4;
layout(constant_id = 2) const uint TYPE = 0;
layout(constant_id = 4) const bool PARTIAL = false;

#include "divide.glsl"
#include "grid.glsl"
#include "indices.glsl"
#include "layout_codes.glsl"
#include "stores.glsl"

layout(binding = 1) readonly buffer Values { uint values[]; };

layout(push_constant) uniform Push {
    Divisor inner;
    Divisor sums;  // entries, or blocks of them
    uint entries;
    uint spacing;  // of the entries among the picks
    uint stride;
    uint invocations;
    uint map[PUSH_MAP_WORDS];
};

#include "index_map.glsl"

#define ELEMENT(words, at) \
    (UNIT == 8u ? uvec2(words[2u * (at)], words[2u * (at) + 1u]) \
                : uvec2(lane_of(words[word_of(at, TYPE)], at, TYPE), 0u))

uvec2 plus(uvec2 a, uvec2 b) {
    if (TYPE == TYPE_BOOL) return a | b;
    if (IS_FLOAT(TYPE)) {
        precise vec4 sum = to_float(a.xxxx, TYPE) + to_float(b.xxxx, TYPE);
        return from_float(sum, TYPE).xx;
    }
    uint carry, low = uaddCarry(a.x, b.x, carry);
    return uvec2(low, a.y + b.y + carry);
}

uint place_of(uint entry) { return indices[entry * spacing]; }

uvec2 summed(uvec2 sum, uint first, uint outer, uint within) {
    uint place = place_of(first);
    uint end = min((first + 2u * ACCUMULATE_BLOCK - 1u) & ~(ACCUMULATE_BLOCK - 1u), entries);
    for (uint entry = first; entry < end && place_of(entry) == place; entry++) {
        uint at = (outer * entries + entry) * inner.value + within;
        sum = plus(sum, ELEMENT(values, at));
    }
    return sum;
}

void main() {
    uint invocation = flat_invocation(), outer = invocation;
    if (invocation >= invocations) return;
    uint within = peel(outer, inner);
    uint entry = peel(outer, sums) * (PARTIAL ? ACCUMULATE_BLOCK : 1u);
    uint place = place_of(entry), back = PARTIAL ? ACCUMULATE_BLOCK : 1u;
    bool goes_on = entry != 0u && place_of(max(entry, back) - back) == place;
    if (PARTIAL) {
        uvec2 zero = uvec2(IS_FLOAT(TYPE) ? 1u << (8u * UNIT - 1u) : 0u, 0u);  // -0 changes no float
        store_unit(invocation, (goes_on ? summed(zero, entry, outer, within) : zero).xyxy);
    } else if (!goes_on && place != PLACE_DROPPED) {
        uint address = follow_map(outer * inner.value + within).address + place * stride;
        store_unit(address, summed(ELEMENT(target_words, address), entry, outer, within).xyxy);
    }
}
