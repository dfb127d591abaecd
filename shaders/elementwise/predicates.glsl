// Steps that give bools. A comparison or a logical op is its truth table, in its one parameter,
// so all six comparisons share a pipeline.
#ifndef PREDICATES_GLSL
#define PREDICATES_GLSL

#include "nan.glsl"
#include "step.glsl"

uvec4 verdict(int table, uvec4 row) { return (uvec4(table) >> row) & 1u; }

uvec4 order(bvec4 less, bvec4 greater) {
    return mix(mix(uvec4(ORDER_EQUAL), uvec4(ORDER_LESS), less), uvec4(ORDER_GREATER), greater);
}

uvec4 float_order(vec4 a, vec4 b) {
    return mix(order(lessThan(a, b), greaterThan(a, b)), uvec4(ORDER_NONE), either(is_nan(a), is_nan(b)));
}

// uint32 with a signed type is for long_ops.glsl.
uvec4 order(uvec4 a, uvec4 b, uvec2 types) {
    if (IS_FLOAT(types.x) || IS_FLOAT(types.y)) return float_order(to_float(a, types.x), to_float(b, types.y));
    if (types.x == TYPE_UINT32 || types.y == TYPE_UINT32) return order(lessThan(a, b), greaterThan(a, b));
    return order(lessThan(ivec4(a), ivec4(b)), greaterThan(ivec4(a), ivec4(b)));
}

// Whether each value is not zero. NaN is true.
bvec4 truth(uvec4 lanes, uint type) {
    return bvec4(lanes & (type == TYPE_FLOAT32 ? ~SIGN_BIT : IS_FLOAT(type) ? 0x7fffu : ~0u));
}

uvec4 predicate_step(Step step, uvec4 a, uvec4 b) {
    uint op = step.op;
    uvec2 types = step.source_types.xy;
    ON(COMPARE) return verdict(parameter(step, 0), order(a, b, types));
    ON(LOGICAL) return verdict(parameter(step, 0), 2u * uvec4(truth(a, types.x)) + uvec4(truth(b, types.y)));
    ON(IS_NAN) return uvec4(is_nan(to_float(a, types.x)));
    ON(IS_INFINITE) return uvec4(equal(magnitude_bits(to_float(a, types.x)), uvec4(INFINITY_BITS)));
    ON(HAS_SIGN) return IS_FLOAT(types.x) || IS_SIGNED(types.x) ? a >> 8u * BYTES_OF(types.x) - 1u & 1u : uvec4(0);
    ON(IS_FINITE) return uvec4(is_finite(to_float(a, types.x)));
    return a;
}

#endif
