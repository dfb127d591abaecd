// The source is [outer, length, inner]. Each line is cut into spans, and a run is the first
// entries of a span in sorted order. An entry is a key and the place that it came from. No two
// are equal, so any way of sorting them is stable.
#ifndef RUNS_GLSL
#define RUNS_GLSL

#include "order.glsl"

// Whether each line becomes one run, whose elements and places are the op's results.
layout(constant_id = 2) const bool LAST = true;
// Whether the entries come from select.comp, and not from the source.
layout(constant_id = 3) const bool SELECTED = false;

layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Result { uint result[]; };  // elements, or else entries
layout(binding = 2) writeonly buffer Places { uint places[]; };
layout(binding = 3) readonly buffer Runs { uint runs[]; };  // the previous dispatch's entries

const uint ENTRY_WORDS = WIDE ? 3u : 2u;

struct Entry {
    uvec2 key;
    uint place;
};

struct Lines {
    Divisor inner;
    uint count;
    uint line_length;
    uint read;     // entries that are read for a line
    uint kept;     // entries of a whole run that is written
    uint entries;  // that are written for a line
    bool wants_elements;
    bool wants_places;
};

bool precedes(Entry a, Entry b) { return a.key == b.key ? a.place < b.place : is_below(a.key, b.key); }

uint index_in(Lines lines, uint line, uint place, uint line_length) {
    uint column = peel(line, lines.inner);
    return (line * line_length + place) * lines.inner.value + column;
}

uvec2 element_at(Lines lines, uint line, uint place) {
    uint index = index_in(lines, line, place, lines.line_length);
    return load_element(source, index, TYPE);
}

Entry entry_at(uint index) {
    uint at = ENTRY_WORDS * index;
    return Entry(uvec2(runs[at + 1u], WIDE ? runs[at + 2u] : 0u), runs[at]);
}

Entry entry_of(Lines lines, Order order, uint line, uint number) {
    if (SELECTED) return entry_at(line * lines.read + number);
    return Entry(key_in(order, element_at(lines, line, number)), number);
}

void store_entry(Lines lines, uint line, uint run, uint rank, Entry entry) {
    if (LAST) {
        uint index = index_in(lines, line, rank, lines.kept);
        if (lines.wants_places) { store_place(index, entry.place); }
        // A key has lost a zero's sign and a NaN's payload.
        if (lines.wants_elements) store_element(result, index, element_at(lines, line, entry.place), TYPE);
        return;
    }
    uint at = ENTRY_WORDS * (line * lines.entries + run * lines.kept + rank);
    result[at] = entry.place;
    result[at + 1u] = entry.key.x;
    if (WIDE) result[at + 2u] = entry.key.y;
}

#endif
