#version 450
// Layer and RMS normalization. The variance comes from a pass of its own, so nothing cancels.
#include "teams.glsl"
#include "../elementwise/roots.glsl"

layout(constant_id = 15) const bool CENTRED = true;  // whether the mean is taken off
layout(constant_id = 16) const bool WEIGHTED = false;
layout(constant_id = 17) const bool BIASED = false;
layout(constant_id = 18) const uint WEIGHT_TYPE = TYPE_FLOAT32;
layout(constant_id = 19) const uint BIAS_TYPE = TYPE_FLOAT32;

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

// The weights, or the biases, for a quad.
vec4 parameters(uvec4 places, bool bias, uint type) {
    uint quad = places.x / 4u;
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

vec4 held[ROOM], origin = vec4(0), mean = vec4(0);

// Counting from a line's first element keeps the mean's rounding error far below the spread.
vec4 loaded(uint turn) {
    precise vec4 value = to_float(load_turn(turn), TYPE) - origin;
    return value;
}

vec4 deviation(uint turn) {
    precise vec4 value = (HELD > 0u ? held[turn] : loaded(turn)) - mean;
    return value;
}

vec4 team_mean(Sum sum) { return quotient(uintBitsToFloat(team_total(sum)), vec4(line_length)); }

void main() {
    if (!find_lines(lines)) return;
    if (CENTRED) origin = to_float(load_lanes(line_start, TYPE), TYPE);
    if (ALONG) origin = origin.xxxx;
    for (uint i = 0u; i < HELD; i++) held[i] = loaded(i);

    if (CENTRED) {
        Sum sum = no_sum();
        for (uint i = 0u; i < turns; i++) add_turn(sum, i, floatBitsToUint(deviation(i)));
        mean = team_mean(sum);
    }

    Sum squares = no_sum();
    for (uint i = 0u; i < turns; i++) {
        precise vec4 apart = deviation(i), square = apart * apart;
        add_turn(squares, i, floatBitsToUint(square));
    }
    precise vec4 spread = team_mean(squares) + epsilon;
    vec4 factor = mix(inverse_root(spread), spread, is_nan(spread));

    for (uint i = 0u; i < turns; i++) {
        precise vec4 result = deviation(i) * factor;
        if (WEIGHTED) result *= parameters(safe_places(i), false, WEIGHT_TYPE);
        if (BIASED) result += parameters(safe_places(i), true, BIAS_TYPE);
        store_turn(i, from_float(result, OUT_TYPE));
    }
}
