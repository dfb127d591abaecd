#version 450
// Every elementwise op, alone or in a chain. An invocation covers one or two vectors of the
// narrowest operand, so it owns whole vectors of the output, which may be an operand's memory.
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

#define FIRST_BINDING 1
#if OPERANDS == 3  // the four bindings that every device has leave none for the parameters
#define chain_words words
#endif
#include "chain.glsl"

// The invocation's nth output vector, unless it is past the end.
void store(uint start, uint n, uvec4 vector) {
    const uint PER_VECTOR = 16u / BYTES_OF(OUTPUT_TYPE);
    if (n > 0u && start + n * PER_VECTOR >= count) return;
    output_vectors[start / PER_VECTOR + n] = to_vector(vector);
}

uvec4 compute(uint start, uint quad) {
    uvec4 each = first + min(start + 4u * quad + uvec4(0, 1, 2, 3), count - 1u);
    uvec4 lanes = run_chain(Elements(each, first + start, start, count - 1u, quad), uvec4(0));
#ifdef HIGH_WORDS
    if (BYTES_OF(OUTPUT_TYPE) == 8u) {  // no later quad reads what this one overwrites
        store(start, 2u * quad, uvec4(lanes.x, last_high.x, lanes.y, last_high.y));
        store(start, 2u * quad + 1u, uvec4(lanes.z, last_high.z, lanes.w, last_high.w));
    }
#endif
    return lanes;
}

// No loop over the quads: SwiftShader would neither unroll it nor fold what depends on it.
void main() {
    uint start = flat_invocation() * 4u * QUADS;
    if (start >= count) return;
    uvec4 a = compute(start, 0u), b, c, d;
    if (QUADS > 1u) b = compute(start, 1u);
    if (QUADS > 2u) c = compute(start, 2u), d = compute(start, 3u);
    if (BYTES_OF(OUTPUT_TYPE) == 1u) {
        store(start, 0u, uvec4(pack_bytes(a), pack_bytes(b), pack_bytes(c), pack_bytes(d)));
    } else if (BYTES_OF(OUTPUT_TYPE) == 2u) {
        store(start, 0u, uvec4(pack_shorts(a), pack_shorts(b)));
        if (QUADS > 2u) store(start, 1u, uvec4(pack_shorts(c), pack_shorts(d)));
    } else if (BYTES_OF(OUTPUT_TYPE) == 4u) {
        store(start, 0u, a);
        if (QUADS > 1u) store(start, 1u, b);
        if (QUADS > 2u) store(start, 2u, c), store(start, 3u, d);
    }
}
