// Which bin an element falls in. The includer declares TYPE and `bins`, the answer for none.
#ifndef BINS_GLSL
#define BINS_GLSL

#include "ordering.glsl"

// Without edges, an element is its own bin's number.
layout(constant_id = 2) const bool HAS_EDGES = false;
layout(constant_id = 3) const uint EDGE_TYPE = TYPE_FLOAT32;  // that, float64 with DOUBLES, or else TYPE

layout(binding = 2) readonly buffer Edges { uint edges[]; };

#ifdef DOUBLES
#include "../double/double.glsl"
#define Real double
#define edge_value(index) double_of(load_element(edges, index, TYPE_FLOAT64))
#else
#define Real float
#define edge_value(index) uintBitsToFloat(edges[index])
#endif

struct Span {
    Real start;
    Real bins_per_unit;
};

uvec2 edge_key(uint index) { return key_of(load_element(edges, index, EDGE_TYPE), EDGE_TYPE); }

Span span_of_edges() {
    if (!HAS_EDGES || !IS_FLOAT(EDGE_TYPE)) return Span(0.0, 0.0);
    Real start = edge_value(0u);
    return Span(start, Real(bins) / (edge_value(bins) - start));
}

uint searched(uvec2 key) {
    if (is_below(key, edge_key(0u)) || is_below(edge_key(bins), key)) return bins;
    uint bin = 0u;
    for (uint left = bins; left > 1u; left -= left / 2u) {
        if (!is_below(key, edge_key(bin + left / 2u))) bin += left / 2u;
    }
    return bin;
}

// Evenly spaced edges give a guess that is seldom wrong. The edges themselves always decide.
uint bin_of(uvec2 element, Span span) {
    if (!HAS_EDGES) return element.y == 0u ? min(element.x, bins) : bins;
    if (!IS_FLOAT(EDGE_TYPE)) return searched(key_of(element, TYPE));
#ifdef DOUBLES
    double value = to_double(element, TYPE);
    uint guess = min(uint(int((value - span.start) * span.bins_per_unit)), bins - 1u);
    uvec2 key = key_of(bits_of(value), TYPE_FLOAT64);
    return !is_below(key, edge_key(guess)) && is_below(key, edge_key(guess + 1u)) ? guess : searched(key);
#else
    float value = to_float(element.xxxx, TYPE).x;
    uint guess = min(uint(int((value - span.start) * span.bins_per_unit)), bins - 1u);
    uvec2 bits = uvec2(floatBitsToUint(value), 0), around = uvec2(edges[guess], edges[guess + 1u]);
    // Only strict comparisons of floats mean the same where subnormals are flushed.
    bool above = around.x == bits.x || uintBitsToFloat(around.x) < value;
    bool inside = above && value < uintBitsToFloat(around.y) && !is_nan_element(bits, TYPE_FLOAT32);
    return inside ? guess : searched(key_of(bits, TYPE_FLOAT32));
#endif
}

#endif
