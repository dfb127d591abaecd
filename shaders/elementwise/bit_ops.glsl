// Steps that choose or combine bits without reading them as numbers, so NaN payloads survive.
#include "predicates.glsl"
#include "step.glsl"

uvec4 bit_step(Step step, uvec4 a, uvec4 b, uvec4 c) {
    uint op = step.op;
    ON(WHERE) return mix(c, b, truth(a, step.source_types.x));
    ON(AND) return a & b;
    ON(OR) return a | b;
    ON(XOR) return a ^ b;
    // As in NumPy, a negative count or one past the width shifts every bit out.
    ON(LEFT_SHIFT) return mix(uvec4(0), extend(a << (b & 31u), step.type), lessThan(b, uvec4(32)));
    ON(RIGHT_SHIFT) {
        if (IS_SIGNED(step.type)) return uvec4(ivec4(a) >> min(b, 31u));
        return mix(uvec4(0), a >> (b & 31u), lessThan(b, uvec4(32)));
    }
    return a;
}
