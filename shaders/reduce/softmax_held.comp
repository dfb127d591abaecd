#version 450
// Softmax in one dispatch: a team finds its lines' peaks, then their totals, then the shares.
#include "teams.glsl"
#include "softmax.glsl"

layout(push_constant) uniform Push {
    Lines lines;
    Weighing weighing;
};

void main() {
    if (!find_lines(lines)) return;

    uvec4 held[ROOM], peak = uvec4(0);
    for (uint i = 0u; i < turns; i++) {
        uvec4 lanes = load_turn(i);
        if (HELD > 0u) held[i] = lanes;
        peak = max(peak, mix(uvec4(0), to_key(lanes, weighing.flip), in_line(i)));
    }
    peak = over_team(peak, true);

    Sum sum = no_sum();
    for (uint i = 0u; i < turns; i++) {
        uvec4 weight = weights(HELD > 0u ? held[i] : load_turn(i), peak, weighing);
        if (HELD > 0u && !LOGARITHMS) held[i] = weight;
        add_turn(sum, i, terms(weight).value);
    }
    State total = prepared(State(team_total(sum), uvec4(0)));

    for (uint i = 0u; i < turns; i++) {
        if (HELD > 0u && !LOGARITHMS) store_turn(i, shares(held[i], total));
        else store_turn(i, results(HELD > 0u ? held[i] : load_turn(i), peak, weighing, total));
    }
}
