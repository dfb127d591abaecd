// The step interpreter: runs a short chain of elementwise steps over broadcast operands.
//
// Specialization constants spell the chain, and the driver folds it to straight code. Between
// steps a value is held just as it would be stored, so a fused chain gives the bits of separate ops.
//
// The includer defines FIRST_BINDING, and may define STEPS (1, 16 or 24) and OPERANDS (3, 4, 7 or
// 10). The parameters are in the buffer there, before the operands, unless it defines chain_words.
// With HIGH_WORDS, steps may read and give 64 bits; with DOUBLES too, they may compute in float64.
#extension GL_EXT_control_flow_attributes : require

#ifndef STEPS
#define STEPS 16
#define OPERANDS 4
#endif

#ifdef chain_words
#define FIRST_OPERAND FIRST_BINDING
#else
#define FIRST_OPERAND (FIRST_BINDING + 1)
layout(binding = FIRST_BINDING) readonly buffer ChainWords { uint chain_words[]; };
#endif

#include "bit_ops.glsl"
#include "chain_operands.glsl"
#include "float_ops.glsl"
#include "integer_ops.glsl"
#include "predicates.glsl"
#include "quantized_ops.glsl"
#include "ramp.glsl"
#ifdef HIGH_WORDS
#include "long_ops.glsl"
#endif
#ifdef DOUBLES
#include "double_ops.glsl"
#endif

#if STEPS == 1
#define EACH_STEP(action) action(0)
#elif STEPS == 16
#define EACH_STEP(action) SIXTEEN(action)
#else
#define EACH_STEP(action) SIXTEEN(action) \
    action(16) action(17) action(18) action(19) action(20) action(21) action(22) action(23)
#endif
#define SIXTEEN(action) \
    action(0) action(1) action(2) action(3) action(4) action(5) action(6) action(7) \
    action(8) action(9) action(10) action(11) action(12) action(13) action(14) action(15)
#define CHAIN_SLOTS (SLOT_STEP + uint(STEPS))

#define DECLARE_STEP(n) \
    layout(constant_id = 64 + 2 * n) const uint STEP_##n = 0; \
    layout(constant_id = 65 + 2 * n) const uint SOURCES_##n = 0; \
    layout(constant_id = 128 + n) const uint TYPES_##n = 0;
EACH_STEP(DECLARE_STEP)

#define FIELD(code, name, size) bits_at(code, STEP_FIELD_##name, size)

uvec4 slots[CHAIN_SLOTS];  // the operands' lanes, what the kernel supplies, then each step's result

uvec4 source_lanes(uint sources, uint position) {
    uint slot = bits_at(sources, 8u * position, 8u);
    return slot >= SLOT_WORD ? uvec4(chain_words[slot - SLOT_WORD]) : slots[min(slot, CHAIN_SLOTS - 1u)];
}

Step decoded(uint code, uint sources, uint types) {
    return Step(FIELD(code, OP, 8), FIELD(code, DOMAIN, 8), uvec3(types) >> uvec3(0, 8, 16) & 0xffu, types >> 24,
                FIELD(code, SATURATES, 1) != 0u, FIELD(code, CLAMPS, 1) != 0u, sources >> 24);
}

uvec4 lane_step(Step step, uint sources, uvec4 a, uvec4 b, uvec4 c) {
    uvec3 types = step.source_types;
    IN(FLOAT) return float_step(step, a, b, c);
    IN(FUNCTION) return function_step(step, a);
    IN(INTEGER) return integer_step(step, a, b);
    IN(QUANTIZED) return quantized_step(step, a, b, c);
    IN(TABLE) return gather(bits_at(sources, 8u, 8u), a & (BYTES_OF(types.x) == 1u ? 0xffu : 0xffffu), step.type);
    IN(PREDICATE) return predicate_step(step, a, b);
    IN(BITS) return bit_step(step, a, b, c);
    IN(RAMP) return ramp_step(step, a);
    return a;
}

#ifdef HIGH_WORDS
uvec4 high_slots[CHAIN_SLOTS], last_high;  // beside `slots`, and beside the latest step's result

Long source_long(uint sources, uint position, uint type) {
    uint slot = bits_at(sources, 8u * position, 8u);
    uvec4 high = high_slots[min(slot, CHAIN_SLOTS - 1u)];
    if (slot >= SLOT_WORD && BYTES_OF(type) == 8u) high = uvec4(chain_words[slot - SLOT_WORD + 1u]);
    return long_of(source_lanes(sources, position), high, type);
}

void load_operand(uint n, uint code, Elements at) {
    if (BYTES_OF(TYPE_OF(code)) == 8u) slots[n] = long_lanes(n, code, at, high_slots[n]);
    else slots[n] = operand_lanes(n, code, at);
}

uvec4 run_step(uint slot, uint code, uint sources, uint all_types) {
    Step step = decoded(code, sources, all_types);
    uvec3 types = step.source_types;
    Long a = source_long(sources, 0u, types.x), b = source_long(sources, 1u, types.y);
    Long c = source_long(sources, 2u, types.z), result;
#ifdef DOUBLES
    if (step.domain >= DOMAIN_DOUBLE) result = double_step(step, a, b, c);
    else
#endif
    if (step.domain >= DOMAIN_LONG) {
        result = long_step(step, a, b, c);
    } else {
        uint type = step.type;
        uvec4 x = as_float32(a, types.x), y = as_float32(b, types.y), z = as_float32(c, types.z);
        step.source_types = types;
        if (BYTES_OF(type) == 8u) step.type = TYPE_FLOAT32;
        result = small(lane_step(step, sources, x, y, z));
        if (BYTES_OF(type) == 8u) result = saturated(truncated(uintBitsToFloat(result.low)), type);
    }
    last_high = high_slots[slot] = result.high;
    return result.low;
}
#else
void load_operand(uint n, uint code, Elements at) { slots[n] = operand_lanes(n, code, at); }

uvec4 run_step(uint slot, uint code, uint sources, uint types) {
    uvec4 a = source_lanes(sources, 0u), b = source_lanes(sources, 1u), c = source_lanes(sources, 2u);
    return lane_step(decoded(code, sources, types), sources, a, b, c);
}
#endif

uvec4 run_chain(Elements at, uvec4 supplied) {
#define LOAD_OPERAND(n) \
    if (((OPERAND_##n >> OPERAND_FIELD_READ) & 15u) != READ_NONE) load_operand(n, OPERAND_##n, at);
    EACH_OPERAND(LOAD_OPERAND)
    slots[SLOT_INDEX] = at.each;
    slots[SLOT_SUPPLIED] = supplied;
    uvec4 lanes;
#define RUN_STEP(n) if (STEP_##n != 0u) lanes = slots[SLOT_STEP + n] = run_step(SLOT_STEP + n, STEP_##n, SOURCES_##n, TYPES_##n);
    EACH_STEP(RUN_STEP)
    return lanes;
}

// The chain's results at four elements. Where the planner was told that these are an aligned
// quad, any that would be past the end repeat the last.
uvec4 run_chain(uvec4 indices, uvec4 supplied) {
    return run_chain(Elements(indices, indices.x & ~3u, indices.x & ~3u, ~0u, 0u), supplied);
}
