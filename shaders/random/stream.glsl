// The words of a draw. Their counter is an index, an attempt and the draw's number, so nothing depends on the device.
#ifndef STREAM_GLSL
#define STREAM_GLSL

#include "philox.glsl"

uvec2 key, draw;
uint vector;

uvec4 random_words(uint attempt) { return philox(uvec4(vector, attempt, draw), key); }

// A state is the key, and the draws so far. It gives the next one.
uvec4 start_draw(uvec4 state) {
    key = state.xy;
    draw = state.zw;
    return state + uvec4(0, 0, 1, state.z == ~0u);
}

#ifdef DOUBLES
#include "../double/logarithms.glsl"
#include "../double/trigonometry.glsl"

// A multiple of 2^-53 below 1, from the high bits of two words.
double fraction_of(uvec2 words) { return double_of(soft_normalized(0u, shifted_right(words, 11), 1032)); }

// Box and Muller's method: two words are a radius, and two an angle.
double normal_pair(uvec4 words, out double second) {
    double radius = square_root(2.0 * magnitude(logarithm(1.0 - fraction_of(words.xy)))), odd, even;
    double rest = fraction_of(shifted_left(words.zw, 2)) - 0.5;
    sine_and_cosine(int(words.w >> 30), Extended(rest * QUARTER_TURN.high, 0.0), odd, even);
    second = radius * odd;
    return radius * even;
}
#endif

#endif
