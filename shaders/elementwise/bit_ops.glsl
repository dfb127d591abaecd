// Steps that choose or combine bits without reading them as numbers, so NaN payloads survive.
#include "predicates.glsl"
#include "step.glsl"

uint sign_bit(uint type) { return 1u << 8u * BYTES_OF(type) - 1u; }

// The float after `a` on the way to `b`. In integers, so that subnormals count on every device.
uvec4 next_after(uvec4 a, uvec4 b, uint type) {
    uvec4 from = a & ~sign_bit(type), to = b & ~sign_bit(type);
    bvec4 grows = both(greaterThan(to, from), equal(a ^ from, b ^ to));
    uvec4 next = mix(mix(a - 1u, a + 1u, grows), b ^ to | 1u, equal(from, uvec4(0)));
    next = mix(next, b, either(equal(a, b), equal(from | to, uvec4(0))));
    return mix(next, from_float(NOT_A_NUMBER, type), either(is_nan(to_float(a, type)), is_nan(to_float(b, type))));
}

uvec4 bit_step(Step step, uvec4 a, uvec4 b, uvec4 c) {
    uint op = step.op;
    ON(WHERE) return mix(c, b, truth(a, step.source_types.x));
    ON(COPY_SIGN) return a & ~sign_bit(step.type) | b & sign_bit(step.type);
    ON(NEXT_AFTER) return next_after(a, b, step.type);
    ON(FIRST_OF_PAIR) return a.xxzz;
    ON(SECOND_OF_PAIR) return a.yyww;
    ON(SWAP_PAIR) return a.yxwz;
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
