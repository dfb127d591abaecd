// What the sorting kernels have in common.
#ifndef ORDER_GLSL
#define ORDER_GLSL

#extension GL_EXT_control_flow_attributes : require

#include "divide.glsl"
#include "grid.glsl"
#include "ordering.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 16;
layout(constant_id = 1) const uint TYPE = TYPE_FLOAT32;
layout(constant_id = 5) const bool WIDE_PLACES = false;  // whether the indices that it gives are int64

const bool WIDE = BYTES_OF(TYPE) == 8u;

#define store_place(index, place) \
    if (WIDE_PLACES) places[2u * (index)] = place, places[2u * (index) + 1u] = 0u; else places[index] = place

struct Order {
    uint flip;     // all ones to descend
    uint nan_key;  // all ones for NaN to come last, and 0 for first
};

uvec2 key_in(Order order, uvec2 element) {
    uvec2 key = key_of(element, TYPE) ^ order.flip & uvec2(LOW_BITS(TYPE), HIGH_BITS(TYPE));
    return is_nan_element(element, TYPE) ? order.nan_key & uvec2(LOW_BITS(TYPE), HIGH_BITS(TYPE)) : key;
}

#endif
