#version 450
// Combines values, which are [outer, entries, inner], into a selection whose picks are sorted by place.
// The order of each sum or product is fixed, so it has the same bits on every device.
//
// The first entry of a place takes in those that follow it, for up to two blocks. A place with more
// leaves them to PARTIAL, which folds each further block into an entry for the next round.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint UNIT = 4;
layout(constant_id = 2) const uint TYPE = 0;
layout(constant_id = 4) const bool PARTIAL = false;
layout(constant_id = 60) const uint COMBINE = 0;
layout(constant_id = 61) const uint NEUTRAL_LOW = 0;  // the element that changes no other
layout(constant_id = 62) const uint NEUTRAL_HIGH = 0;

#include "divide.glsl"
#include "grid.glsl"
#include "indices.glsl"
#include "layout_codes.glsl"
#include "long.glsl"
#include "stores.glsl"
#ifdef DOUBLES
#include "../double/double.glsl"
#endif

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

uvec2 combined(uvec2 a, uvec2 b) {
#ifdef DOUBLES
    double x = double_of(a), y = double_of(b);
    if (COMBINE == COMBINE_MAXIMUM) return bits_of(maximum(x, y));
    if (COMBINE == COMBINE_MINIMUM) return bits_of(minimum(x, y));
    return bits_of(COMBINE == COMBINE_ADD ? sum(x, y) : product(x, y));
#else
    if (TYPE == TYPE_BOOL) return COMBINE == COMBINE_ADD || COMBINE == COMBINE_MAXIMUM ? a | b : a & b;
    if (IS_FLOAT(TYPE)) {
        vec4 x = to_float(a.xxxx, TYPE), y = to_float(b.xxxx, TYPE);
        if (COMBINE == COMBINE_MAXIMUM) return x.x > y.x || is_nan(x).x ? a : b;
        if (COMBINE == COMBINE_MINIMUM) return x.x < y.x || is_nan(x).x ? a : b;
        precise vec4 result = COMBINE == COMBINE_ADD ? x + y : x * y;
        return from_float(result, TYPE).xx;
    }
    Long x = long_of(a.xxxx, a.yyyy, TYPE), y = long_of(b.xxxx, b.yyyy, TYPE);
    if (COMBINE == COMBINE_MAXIMUM) return is_less(x, y).x ? b : a;
    if (COMBINE == COMBINE_MINIMUM) return is_less(y, x).x ? b : a;
    Long result = COMBINE == COMBINE_ADD ? sum(x, y) : capped_product(x, y);
    return uvec2(result.low.x, result.high.x);
#endif
}

uint place_of(uint entry) { return indices[entry * spacing]; }

uvec2 folded(uvec2 total, uint first, uint outer, uint within) {
    uint place = place_of(first);
    uint end = min((first + 2u * ACCUMULATE_BLOCK - 1u) & ~(ACCUMULATE_BLOCK - 1u), entries);
    for (uint entry = first; entry < end && place_of(entry) == place; entry++) {
        uint at = (outer * entries + entry) * inner.value + within;
        total = combined(total, ELEMENT(values, at));
    }
    return total;
}

void main() {
    uint invocation = flat_invocation(), outer = invocation;
    if (invocation >= invocations) return;
    uint within = peel(outer, inner);
    uint entry = peel(outer, sums) * (PARTIAL ? ACCUMULATE_BLOCK : 1u);
    uint place = place_of(entry), back = PARTIAL ? ACCUMULATE_BLOCK : 1u;
    bool goes_on = entry != 0u && place_of(max(entry, back) - back) == place;
    if (PARTIAL) {
        uvec2 neutral = uvec2(NEUTRAL_LOW, NEUTRAL_HIGH);
        store_unit(invocation, (goes_on ? folded(neutral, entry, outer, within) : neutral).xyxy);
    } else if (!goes_on && place != PLACE_DROPPED) {
        uint address = follow_map(outer * inner.value + within).address + place * stride;
        store_unit(address, folded(ELEMENT(target_words, address), entry, outer, within).xyxy);
    }
}
