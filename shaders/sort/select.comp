#version 450
// Keeps the first few entries of a span, in no order. It finds the last of them a byte at a time,
// from the highest: by counting the entries that agree with it so far, for each value of the next.
#include "runs.glsl"

const uint ITEMS = 16u, SIDE = 16u, DIGITS = SIDE * SIDE;

layout(push_constant) uniform Push {
    Lines lines;
    Order order;
    Divisor line_count;
    uint spans;   // in a line
    uint least;   // entries in a span. That is at least as many as are kept
    uint longer;  // spans that have one more
};

shared uint counts[SIDE * (SIDE + 1u)], totals[SIDE], stored;  // a row of counts for each of SIDE invocations
shared uvec3 verdict;  // a digit, how many of its entries are wanted, and how many it has

#define EACH_ITEM [[unroll]] for (uint i = 0u; i < ITEMS; i++)

uvec3 items[ITEMS];  // an entry's words, from the most significant
uvec3 last = uvec3(0);
uint wanted;  // of the entries that agree with `last`; or 0, once all of them are

void find_digit() {
    uint local = gl_LocalInvocationID.x, row[SIDE], before = 0u;
    barrier();
    if (local < SIDE) {
        uint total = 0u;
        [[unroll]] for (uint i = 0u; i < SIDE; i++) total += row[i] = counts[local * (SIDE + 1u) + i];
        [[unroll]] for (uint i = 0u; i < SIDE; i++) counts[local * (SIDE + 1u) + i] = 0u;
        totals[local] = total;
    }
    barrier();
    if (local < SIDE) {
        [[unroll]] for (uint i = 0u; i < SIDE; i++) before += totals[i] * uint(i < local);
        uvec3 found = uvec3(0);
        [[unroll]] for (uint i = 0u; i < SIDE; i++) {
            if (before < wanted) found = uvec3(local * SIDE + i, wanted - before, row[i]);
            before += row[i];
        }
        if (found.y > 0u && found.y <= found.z) verdict = found;
    }
    barrier();
}

void find_word(uint word, uint bytes) {
    uint shift = 8u * bytes;
    [[dont_unroll]] while (wanted > 0u && shift > 0u) {
        shift -= 8u;
        EACH_ITEM {
            uvec3 differs = items[i] ^ last;
            uint digit = differs[word] >> shift, earlier = word == 0u ? 0u : word == 1u ? differs.x : differs.x | differs.y;
            if (earlier == 0u && digit < DIGITS) atomicAdd(counts[digit + digit / SIDE], 1u);
        }
        find_digit();
        last[word] |= verdict.x << shift;
        wanted = verdict.y == verdict.z ? 0u : verdict.y;
    }
    last[word] |= shift == 32u ? ~0u : (1u << shift) - 1u;
}

Entry entry_from(uvec3 words) { return Entry(words.yx, words.z); }

void main() {
    uint local = gl_LocalInvocationID.x, span = flat_workgroup(), line = peel(span, line_count);
    if (span >= spans) return;
    uint start = span * least + min(span, longer), count = least + uint(span < longer);
    uint origin = SELECTED ? 0u : start;  // places that count from it have only two bytes
    EACH_ITEM {
        uint offset = local + i * WORKGROUP;
        Entry entry = entry_of(lines, order, line, start + min(offset, count - 1u));
        if (offset >= count) entry.key = uvec2(LOW_BITS(TYPE), HIGH_BITS(TYPE));
        items[i] = uvec3(entry.key.yx, !SELECTED ? offset : offset < count ? entry.place : ~0u);
    }
    for (uint at = local; at < SIDE * (SIDE + 1u); at += WORKGROUP) counts[at] = 0u;
    if (local == 0u) stored = 0u;
    barrier();

    wanted = lines.kept;
    if (WIDE) find_word(0u, 4u);
    find_word(1u, min(BYTES_OF(TYPE), 4u));
    find_word(2u, SELECTED ? 4u : 2u);
    uint taken = 0u;
    EACH_ITEM taken |= uint(!precedes(entry_from(last), entry_from(items[i]))) << i;
    if (taken == 0u) return;
    uint rank = atomicAdd(stored, uint(bitCount(taken)));
    EACH_ITEM if ((taken >> i & 1u) != 0u) store_entry(lines, line, span, rank++, entry_from(items[i] + uvec3(0, 0, origin)));
}
