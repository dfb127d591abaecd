#version 450
// Layer and RMS normalization: see norm.glsl.
#include "teams.glsl"

layout(constant_id = 15) const bool CENTRED = true;  // whether the mean is taken off
layout(constant_id = 16) const bool WEIGHTED = false;
layout(constant_id = 17) const bool SHIFTED = false;
layout(constant_id = 18) const uint WEIGHT_TYPE = TYPE_FLOAT32;
layout(constant_id = 19) const uint BIAS_TYPE = TYPE_FLOAT32;

#define LINE_TYPE TYPE
#include "norm.glsl"

layout(binding = 2) readonly buffer WeightWords { uint weight_words[]; };
layout(binding = 2) readonly buffer WeightPairs { uvec2 weight_pairs[]; };
layout(binding = 2) readonly buffer WeightVectors { Vector weight_vectors[]; };
layout(binding = 3) readonly buffer BiasWords { uint bias_words[]; };
layout(binding = 3) readonly buffer BiasPairs { uvec2 bias_pairs[]; };
layout(binding = 3) readonly buffer BiasVectors { Vector bias_vectors[]; };

layout(push_constant) uniform Push {
    Lines lines;
    float epsilon;
};

vec4 parameters(uvec4 places, bool bias) {
    uint quad = places.x / 4u, type = bias ? BIAS_TYPE : WEIGHT_TYPE;
    uvec4 lanes;
    if (ALONG && ALIGNED && BYTES_OF(type) > 1u) {
        if (BYTES_OF(type) == 4u) lanes = bias ? to_words(bias_vectors[quad]) : to_words(weight_vectors[quad]);
        else lanes = unpack_lanes((bias ? bias_pairs[quad] : weight_pairs[quad]).xyxy, type);
    } else {
        [[unroll]] for (uint i = 0u; i < 4u; i++) {
            uint word = word_of(places[i], type);
            lanes[i] = lane_of(bias ? bias_words[word] : weight_words[word], places[i], type);
        }
    }
    return to_float(lanes, type);
}

void main() {
    if (!find_lines(lines)) return;
    measure_line(epsilon);
    EACH_BURST(first) {
        // A load would wait for any store before it.
        EACH_HELD(i) held[i] = from_float(normalized(held[i], safe_places(first + i)), OUT_TYPE);
        EACH_HELD(i) store_turn(first + i, held[i]);
    }
}
