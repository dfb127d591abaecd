// Layer and RMS normalization, of the lines in turns.glsl. The variance comes from a pass of its
// own, so nothing cancels. The includer declares LINE_TYPE, CENTRED, WEIGHTED and SHIFTED.
#include "quotient.glsl"
#include "../elementwise/roots.glsl"

// The includer loads the weights, or the biases, for a quad.
vec4 parameters(uvec4 places, bool bias);

vec4 origin = vec4(0), mean = vec4(0), factor;

// Counting from a line's first element keeps the mean's rounding error far below the spread.
vec4 deviation(uvec4 lanes) {
    precise vec4 value = to_float(lanes, LINE_TYPE) - origin - mean;
    return CENTRED ? value : to_float(lanes, LINE_TYPE);
}

vec4 team_mean(Sum sum) { return quotient(uintBitsToFloat(team_total(sum)), vec4(line_length)); }

void measure_line(float epsilon) {
    if (CENTRED) origin = to_float(load_places(uvec4(0)), LINE_TYPE);
    if (ALONG) origin = origin.xxxx;
    hold_line();
    if (CENTRED) {
        Sum sum = no_sum();
        EACH_BURST(first) EACH_HELD(i) add_turn(sum, first + i, floatBitsToUint(deviation(held[i])));
        mean = team_mean(sum);
    }
    Sum squares = no_sum();
    EACH_BURST(first) EACH_HELD(i) {
        precise vec4 apart = deviation(held[i]), square = apart * apart;
        add_turn(squares, first + i, floatBitsToUint(square));
    }
    precise vec4 spread = team_mean(squares) + epsilon;
    factor = mix(inverse_root(spread), spread, is_nan(spread));
}

vec4 normalized(uvec4 lanes, uvec4 places) {
    precise vec4 result = deviation(lanes) * factor;
    if (WEIGHTED) result *= parameters(places, false);
    if (SHIFTED) result += parameters(places, true);
    return result;
}
