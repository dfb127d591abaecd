#version 450
// Binary searches of a sorted vector. An invocation does four at once, so that their loads overlap.
#include "order.glsl"

layout(binding = 0) readonly buffer Sorted { uint sorted[]; };
layout(binding = 1) readonly buffer Sought { uint sought[]; };
layout(binding = 2) writeonly buffer Result { uvec4 result[]; };  // int64

layout(push_constant) uniform Push {
    uint sorted_count;
    uint sought_count;
    bool right;  // whether equal elements come before what is sought
};

uvec2 keys[4];

// `step` for each search whose answer lies past that index.
uvec4 steps(uvec4 indices, uint step) {
    uvec4 taken;
    [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
        uvec2 key = key_of(load_element(sorted, indices[lane], TYPE), TYPE);
        taken[lane] = (key == keys[lane] ? right : is_below(key, keys[lane])) ? step : 0u;
    }
    return taken;
}

void main() {
    uint quad = flat_invocation();
    if (4u * quad >= sought_count) return;
    [[unroll]] for (uint lane = 0u; lane < 4u; lane++) {
        uint index = min(4u * quad + lane, sought_count - 1u);
        keys[lane] = key_of(load_element(sought, index, TYPE), TYPE);
    }
    uvec4 first = uvec4(0);
    for (uint left = sorted_count; left > 1u; left -= left / 2u) first += steps(first + left / 2u, left / 2u);
    first += steps(first, min(sorted_count, 1u));
    result[2u * quad] = uvec4(first.x, 0, first.y, 0);
    if (4u * quad + 2u < sought_count) result[2u * quad + 1u] = uvec4(first.z, 0, first.w, 0);
}
