#version 450
// Merges groups of runs. An invocation finds one entry's rank by a binary search of each other run.
#include "runs.glsl"

layout(push_constant) uniform Push {
    Lines lines;
    Divisor line_entries;  // of the runs that are read
    Divisor run_entries;   // a line's last run may have fewer
    Divisor group;         // runs that become one
};

uint count_before(Entry entry, uint start, uint count) {
    uint low = 0u;
    while (low < count) {
        uint middle = (low + count) / 2u;
        if (precedes(entry_at(start + middle), entry)) low = middle + 1u;
        else count = middle;
    }
    return low;
}

void main() {
    uint line = flat_invocation();
    if (line >= lines.count * line_entries.value) return;
    Entry entry = entry_at(line);
    uint own = peel(line, line_entries), rank = peel(own, run_entries), merged = divide(own, group);
    for (uint run = merged * group.value; run < (merged + 1u) * group.value && rank < lines.kept; run++) {
        uint start = run * run_entries.value;
        if (start >= line_entries.value) break;
        uint count = min(min(run_entries.value, line_entries.value - start), lines.kept - rank);
        rank += count_before(entry, line * line_entries.value + start, run == own ? 0u : count);
    }
    if (rank < lines.kept) store_entry(lines, line, merged, rank, entry);
}
