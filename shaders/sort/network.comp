#version 450
// Sorts the spans of a tile with a bitonic network in shared memory. An invocation holds eight
// entries at a time, which lets it do three layers between barriers. If only the first few entries
// are wanted, runs grow no longer than that: each merge drops its worse half.
#include "runs.glsl"

const uint TILE = 8u * WORKGROUP;

layout(push_constant) uniform Push {
    Lines lines;
    Order order;
    Divisor spans;     // in a line
    uint span_bits;    // log2 of a span's length, at most a tile's
    uint run_bits;     // likewise of a run's; at least 3 if it is less
    uint across_bits;  // and of how many spans neighbouring invocations read side by side
};

shared uint tile[ENTRY_WORDS * TILE];

// Where a position is kept after so many halvings, each of which leaves gaps between the runs.
// The last step spreads every layer over all banks. It is all linear under XOR.
uint slot_of(uint position, uint halvings) {
    uint spread = position >> run_bits << run_bits + halvings | position & (1u << run_bits) - 1u;
    return spread ^ spread >> 3 & 31u;
}

Entry entry_in(uint slot) {
    return Entry(uvec2(tile[TILE + slot], WIDE ? tile[(ENTRY_WORDS - 1u) * TILE + slot] : 0u), tile[slot]);
}

void put(uint slot, Entry entry) {
    tile[slot] = entry.place;
    tile[TILE + slot] = entry.key.x;
    if (WIDE) tile[(ENTRY_WORDS - 1u) * TILE + slot] = entry.key.y;
}

// Sorts each bitonic sequence of 2^bits entries. Every other one descends, unless it is a span's all.
void merge(uint bits, uint halvings) {
    uint descends = bits + halvings == span_bits ? 0u : 1u << bits, local = gl_LocalInvocationID.x;
    for (uint top = bits; top > 0u; top -= min(top, 3u)) {
        uint low = top - min(top, 3u), first = local >> low << low + 3u | local & (1u << low) - 1u;
        if (local < WORKGROUP >> halvings) {
            uint slot = slot_of(first, halvings);
            Entry held[8];
            [[unroll]] for (uint i = 0u; i < 8u; i++) held[i] = entry_in(slot ^ slot_of(i << low, halvings));
            [[unroll]] for (uint layer = 0u; layer < 3u; layer++) {
                if (low + 2u - layer >= top) continue;
                [[unroll]] for (uint pair = 0u; pair < 4u; pair++) {
                    uint apart = 4u >> layer, i = pair + (pair & -apart);
                    Entry a = held[i], b = held[i + apart];
                    bool swaps = precedes(b, a) != (((first | i << low) & descends) != 0u);
                    held[i] = swaps ? b : a;
                    held[i + apart] = swaps ? a : b;
                }
            }
            [[unroll]] for (uint i = 0u; i < 8u; i++) put(slot ^ slot_of(i << low, halvings), held[i]);
        }
        barrier();
    }
}

// Keeps the better of each pair of entries in a rising and a falling run. Those are bitonic.
void halve(uint halvings) {
    for (uint position = gl_LocalInvocationID.x; position < TILE >> halvings; position += WORKGROUP) {
        uint slot = slot_of(position, halvings);
        Entry other = entry_in(slot ^ slot_of(1u << run_bits, halvings - 1u));
        if (precedes(other, entry_in(slot))) put(slot, other);
    }
    barrier();
}

// The tile's span, and the offset in it, of the `number`th entry that is read or written.
uvec2 span_and_offset(uint number, uint offset_bits) {
    uint span = number >> offset_bits >> across_bits << across_bits | number & (1u << across_bits) - 1u;
    return uvec2(span, bitfieldExtract(number, int(across_bits), int(offset_bits)));
}

void main() {
    uint local = gl_LocalInvocationID.x, first_span = flat_workgroup() * (TILE >> span_bits);
    [[unroll]] for (uint i = 0u; i < 8u; i++) {
        uvec2 at = span_and_offset(local + i * WORKGROUP, span_bits);
        uint line = first_span + at.x, number = (peel(line, spans) << span_bits) + at.y;
        Entry entry = entry_of(lines, order, min(line, lines.count - 1u), min(number, lines.read - 1u));
        uint missing = number < lines.read ? 0u : ~0u;  // a mask, as a branch would wait for each load
        put(slot_of(at.x << span_bits | at.y, 0u), Entry(entry.key | missing & uvec2(~0u, HIGH_BITS(TYPE)), entry.place | missing));
    }
    barrier();
    for (uint bits = 1u; bits <= span_bits; bits++) {
        uint halvings = bits - min(bits, run_bits);
        if (halvings > 0u) halve(halvings);
        merge(bits - halvings, halvings);
    }
    uint halvings = span_bits - run_bits;
    for (uint number = local; number < TILE >> halvings; number += WORKGROUP) {
        uvec2 at = span_and_offset(number, run_bits);
        uint line = first_span + at.x, run = peel(line, spans);
        Entry entry = entry_in(slot_of(at.x << run_bits | at.y, halvings));
        if (line < lines.count && at.y < lines.kept && entry.place < lines.line_length) {
            store_entry(lines, line, run, at.y, entry);
        }
    }
}
