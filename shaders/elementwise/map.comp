#version 450
// Every elementwise op, alone or in a chain. An invocation owns whole vectors of the output, which
// may be an operand's memory.
#include "elementwise_codes.glsl"
#include "grid.glsl"
#include "vector.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint QUADS = 1;  // groups of four elements per invocation
layout(constant_id = 2) const uint OUTPUT_TYPE = 0;

layout(push_constant) uniform Push {
    uint count;  // elements in this span of the output
    uint first;  // the span's first element
    uint words[ROOM_PUSHED_WORDS];
};

layout(binding = 0) writeonly buffer Output { Vector output_vectors[]; };

#ifdef SEVERAL
// Each is 0, or the slot of a step whose result is stored too, above that step's type.
#define DECLARE_OUTPUT(n) \
    layout(constant_id = 2 + n) const uint STORED_##n = 0; \
    layout(binding = n) writeonly buffer Output##n { Vector output_vectors##n[]; }; \
    uvec4 stored##n[4];
#define EACH_FURTHER(action) action(1) action(2) action(3)
EACH_FURTHER(DECLARE_OUTPUT)
#define FIRST_BINDING 4
#else
#define EACH_FURTHER(action)
#define FIRST_BINDING 1
#endif
#if OPERANDS == 3  // the four bindings that every device has leave none for the parameters
#define chain_words words
#endif
#include "chain.glsl"

// The invocation's nth vector of an output, unless it is past the end.
#define STORE(vectors, type, n, vector) \
    if ((n) == 0u || start + (n) * (16u / BYTES_OF(type)) < count) \
        vectors[start / (16u / BYTES_OF(type)) + (n)] = to_vector(vector);

#define STORE_QUADS(vectors, type, a, b, c, d) \
    if (BYTES_OF(type) == 1u) { \
        STORE(vectors, type, 0u, uvec4(pack_bytes(a), pack_bytes(b), pack_bytes(c), pack_bytes(d))) \
    } else if (BYTES_OF(type) == 2u) { \
        STORE(vectors, type, 0u, uvec4(pack_shorts(a), pack_shorts(b))) \
        if (QUADS > 2u) STORE(vectors, type, 1u, uvec4(pack_shorts(c), pack_shorts(d))) \
    } else if (BYTES_OF(type) == 4u) { \
        STORE(vectors, type, 0u, a) \
        if (QUADS > 1u) STORE(vectors, type, 1u, b) \
        if (QUADS > 2u) { STORE(vectors, type, 2u, c) STORE(vectors, type, 3u, d) } \
    }

uvec4 compute(uint start, uint quad) {
    uvec4 each = first + min(start + 4u * quad + uvec4(0, 1, 2, 3), count - 1u);
    uvec4 lanes = run_chain(Elements(each, first + start, start, count - 1u, quad), uvec4(0));
#ifdef HIGH_WORDS  // No later quad reads what this one overwrites.
#define STORE_LONGS(vectors, type, low, high) if (BYTES_OF(type) == 8u) { \
    STORE(vectors, type, 2u * quad, uvec4(low.x, high.x, low.y, high.y)) \
    STORE(vectors, type, 2u * quad + 1u, uvec4(low.z, high.z, low.w, high.w)) }
    STORE_LONGS(output_vectors, OUTPUT_TYPE, lanes, last_high)
#define STORE_FURTHER_LONGS(n) \
    STORE_LONGS(output_vectors##n, STORED_##n & 0xffu, slots[STORED_##n >> 8], high_slots[STORED_##n >> 8])
    EACH_FURTHER(STORE_FURTHER_LONGS)
#endif
#define KEEP(n) if (STORED_##n != 0u) stored##n[quad] = slots[STORED_##n >> 8];
    EACH_FURTHER(KEEP)
    return lanes;
}

// No loop over the quads: SwiftShader would neither unroll it nor fold what depends on it.
void main() {
    uint start = flat_invocation() * 4u * QUADS;
    if (start >= count) return;
#ifdef DOUBLES  // whose code is too long to repeat
    uvec4 quads[4];
    for (uint quad = 0u; quad < QUADS; quad++) quads[quad] = compute(start, quad);
    uvec4 a = quads[0], b = quads[1], c = quads[2], d = quads[3];
#else
    uvec4 a = compute(start, 0u), b, c, d;
    if (QUADS > 1u) b = compute(start, 1u);
    if (QUADS > 2u) c = compute(start, 2u), d = compute(start, 3u);
#endif
    STORE_QUADS(output_vectors, OUTPUT_TYPE, a, b, c, d)
#define STORE_FURTHER(n) if (STORED_##n != 0u) { \
    STORE_QUADS(output_vectors##n, STORED_##n & 0xffu, stored##n[0], stored##n[1], stored##n[2], stored##n[3]) }
    EACH_FURTHER(STORE_FURTHER)
}
