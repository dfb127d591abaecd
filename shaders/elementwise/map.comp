#version 450
// Runs a short program of elementwise steps over up to OPERANDS broadcast operands.
//
// Specialization constants spell the program, and the driver folds it to straight code. Between
// steps a value is held just as it would be stored, so a fused chain gives the bits of separate
// ops. An invocation covers 16 bytes of the narrowest operand, and so owns whole output vectors.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 3) const uint OUTPUT_TYPE = 0;

#include "bit_ops.glsl"
#include "float_ops.glsl"
#include "grid.glsl"
#include "integer_ops.glsl"
#include "operands.glsl"
#include "predicates.glsl"
#include "quantized_ops.glsl"
#include "ramp.glsl"

layout(binding = 0) writeonly restrict buffer Output { Vector output_vectors[]; };

#if STEPS == 1
#define EACH_STEP(action) action(0)
#else
#define EACH_STEP(action) \
    action(0) action(1) action(2) action(3) action(4) action(5) action(6) action(7)
#endif

#define DECLARE_STEP(n) \
    layout(constant_id = 16 + n) const uint STEP_##n = 0; \
    layout(constant_id = 24 + n) const uint SOURCES_##n = 0;
EACH_STEP(DECLARE_STEP)

#define FIELD(code, name, size) bits_at(code, STEP_FIELD_##name, size)

uvec4 values[SOURCE_WORD];  // the operands' lanes, then each step's result

uvec4 source(uint sources, uint position, uvec4 index) {
    uint from = bits_at(sources, 8u * position, 8u);
    if (from == SOURCE_INDEX) return index;
    if (from >= SOURCE_WORD) return uvec4(words[from - SOURCE_WORD]);
    return values[from];
}

uvec4 run(uint code, uint sources, uvec4 index) {
    uvec3 types = uvec3(FIELD(code, A_TYPE, 4), FIELD(code, B_TYPE, 4), FIELD(code, C_TYPE, 4));
    Step step = Step(FIELD(code, OP, 8), FIELD(code, DOMAIN, 4), types, FIELD(code, TYPE, 4),
                     FIELD(code, SATURATES, 1) != 0u, FIELD(code, CLAMPS, 1) != 0u, sources >> 24);
    uvec4 a = source(sources, 0u, index), b = source(sources, 1u, index), c = source(sources, 2u, index);
    IN(FLOAT) return float_step(step, a, b, c);
    IN(INTEGER) return integer_step(step, a, b, c);
    IN(QUANTIZED) return quantized_step(step, a, b, c);
    IN(TABLE) return gather(bits_at(sources, 8u, 8u), a & (BYTES_OF(types.x) == 1u ? 0xffu : 0xffffu), step.type);
    IN(PREDICATE) return predicate_step(step, a, b);
    IN(BITS) return bit_step(step, a, b, c);
    IN(RAMP) return ramp_step(step, a);
    return a;
}

uvec4 compute(uint start, uint quad) {
#define LOAD(n) \
    if (((OPERAND_##n >> OPERAND_FIELD_ACCESS) & 15u) != ACCESS_NONE) \
        values[n] = load(n, OPERAND_##n, start, quad);
    EACH_OPERAND(LOAD)
    uvec4 result, index = first + start + 4u * quad + uvec4(0, 1, 2, 3);
#define RUN(n) \
    if (STEP_##n != 0u) result = values[SOURCE_STEP + n] = run(STEP_##n, SOURCES_##n, index);
    EACH_STEP(RUN)
    return result;
}

// The invocation's nth output vector, unless it is past the end.
void store(uint start, uint n, uvec4 vector) {
    const uint PER_VECTOR = 16u / BYTES_OF(OUTPUT_TYPE);
    if (n > 0u && start + n * PER_VECTOR >= count) return;
    output_vectors[start / PER_VECTOR + n] = to_vector(vector);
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
    } else {
        store(start, 0u, a);
        if (QUADS > 1u) store(start, 1u, b);
        if (QUADS > 2u) store(start, 2u, c), store(start, 3u, d);
    }
}
