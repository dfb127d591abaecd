#version 450
// Softmax by teams: each finds its lines' peaks, then their totals, then the shares. Where a long
// line is in parts, each of those is a dispatch, which starts from what all the parts have found.
#include "teams.glsl"
#include "softmax.glsl"

layout(constant_id = 21) const uint STAGE = STAGE_ALL;
layout(constant_id = 22) const uint PARTS_EACH = 1;  // whose findings a member reads

layout(binding = 3) readonly buffer Found { uvec2 found[]; };  // for each part, a peak and a total

layout(push_constant) uniform Push {
    Lines lines;
    Weighing weighing;
};

uint first_part() { return divide(min(team, lines.count - 1u), lines.parts) * lines.parts.value; }

// Past the line's last part, its peak again and a total of 0.
uvec2 found_in(uint turn) {
    uint part = turn * TEAM + member();
    uvec2 pair = found[first_part() + min(part, lines.parts.value - 1u)];
    return uvec2(pair.x, part < lines.parts.value ? pair.y : 0u);
}

uvec4 own_peak() {
    uvec4 peak = uvec4(0);
    EACH_BURST(first) EACH_HELD(i) peak = max(peak, mix(uvec4(0), to_key(held[i], weighing.flip), in_line(first + i)));
    return over_line(peak, PEAK);
}

uvec4 peak_of_parts() {
    uint peak = 0u;
    for (uint turn = 0u; turn < PARTS_EACH; turn++) peak = max(peak, found_in(turn).x);
    return over_team(uvec4(peak), TEAM, 1u, PEAK).xxxx;
}

const bool KEEPS_WEIGHTS = STAGE == STAGE_ALL && HELD > 0u && !LOGARITHMS;

uvec4 own_total(uvec4 peak) {
    Sum sum = no_sum();
    State compensated = no_state();
    EACH_BURST(first) EACH_HELD(i) {
        uvec4 weight = weights(held[i], peak, weighing);
        if (KEEPS_WEIGHTS) held[i] = weight;
        if (COMPENSATED) compensated = appended(compensated, only_where(in_line(first + i), terms(weight)));
        else add_turn(sum, first + i, terms(weight).value);
    }
    return COMPENSATED ? over_line(compensated.value, TOTAL) : team_total(sum);
}

// Integers are added in two halves, as their total may pass 32 bits.
State total_of_parts() {
    const bool IN_HALVES = FOLD == FOLD_WIDE_SUM;
    Sum sum = no_sum();
    for (uint turn = 0u; turn < PARTS_EACH; turn++) {
        uint total = found_in(turn).y;
        add_to(sum, turn, IN_HALVES ? uvec4(total & 0xffffu, total >> 16, 0, 0) : uvec4(total, 0, 0, 0));
    }
    uvec4 total = over_team(combine(sum.earlier, sum.latest, TOTAL), TEAM, 1u, TOTAL);
    State low = State(total.xxxx, uvec4(0));
    return IN_HALVES ? merge(low, State(total.yyyy << 16, total.yyyy >> 16)) : low;
}

void main() {
    if (!find_lines(lines)) return;
    hold_line();
    uvec4 peak = STAGE == STAGE_SHARES ? found[first_part()].xxxx : STAGE == STAGE_TOTALS ? peak_of_parts() : own_peak();
    if (STAGE == STAGE_PEAKS || STAGE == STAGE_TOTALS) {
        uint total = STAGE == STAGE_TOTALS ? own_total(peak).x : 0u;
        if (line_exists.x && member() == 0u) result_pairs[team] = uvec2(peak.x, total);
        return;
    }
    State total = prepared(STAGE == STAGE_SHARES ? total_of_parts() : State(own_total(peak), uvec4(0)));
    EACH_BURST(first) EACH_HELD(i) {
        store_turn(first + i, KEEPS_WEIGHTS ? shares(held[i], total) : results(held[i], peak, weighing, total));
    }
}
