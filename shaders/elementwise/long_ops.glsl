// Steps that read or give int64 or uint64, or that move the bits of a float64.
// Each op means what it does in integer_ops.glsl.
#include "long.glsl"

Long multiply(Long a, Long b) {
    ivec4 top = negated_where(notEqual(is_negative(a), is_negative(b)), capped_product(magnitude(a), magnitude(b))).top;
    Long wrapped = capped_product(a, b);
    return Long(top, wrapped.high, wrapped.low);
}

Long floor_divide(Long a, Long b) {
    Long rest = magnitude(a), whole = long_division(rest, magnitude(b));
    bvec4 negative = notEqual(is_negative(a), is_negative(b));
    whole = sum(whole, small(uvec4(both(negative, is_nonzero(rest)))));
    return choose(is_nonzero(b), negated_where(negative, whole), b);
}

Long remainder(Long a, Long b) {
    Long rest = magnitude(a);
    long_division(rest, magnitude(b));
    bvec4 further = both(notEqual(is_negative(a), is_negative(b)), is_nonzero(rest));
    rest = choose(further, difference(magnitude(b), rest), rest);
    return choose(is_nonzero(b), negated_where(is_negative(b), rest), b);
}

Long round_to_multiple(Long a, Long unit) {
    Long rest = magnitude(a), count = long_division(rest, unit);
    count = sum(count, small(uvec4(is_less(difference(unit, rest), sum(rest, small(count.low & 1u))))));
    return negated_where(is_negative(a), capped_product(count, unit));
}

Long power(Long base, Long exponent) {
    Long result = small(uvec4(1)), square = magnitude(base);
    bvec4 vanishes = both(is_negative(exponent), is_nonzero(difference(square, result)));
    for (Long bits = magnitude(exponent); any(is_nonzero(bits)); bits = shifted_right(bits, uvec4(1))) {
        result = choose(bvec4(bits.low & 1u), capped_product(result, square), result);
        square = capped_product(square, square);
    }
    result = negated_where(both(is_negative(base), bvec4(exponent.low & 1u)), result);
    return choose(vanishes, small(uvec4(0)), result);
}

Long squared_difference(Long a, Long b) {
    Long gap = magnitude(difference(a, b));
    return capped_product(gap, gap);
}

Long integer_op(uint op, Long a, Long b) {
    ON(ADD) return sum(a, b);
    ON(SUBTRACT) return difference(a, b);
    ON(MULTIPLY) return multiply(a, b);
    ON(FLOOR_DIVIDE) return floor_divide(a, b);
    ON(MAXIMUM) return choose(is_less(a, b), b, a);
    ON(MINIMUM) return choose(is_less(a, b), a, b);
    ON(SQUARED_DIFFERENCE) return squared_difference(a, b);
    ON(POWER) return power(a, b);
    ON(CUBE) return multiply(multiply(a, a), a);
    ON(REMAINDER) return remainder(a, b);
    ON(ABS) return magnitude(a);
    ON(NEGATIVE) return negated_where(bvec4(true), a);
    ON(SIGN) return negated_where(is_negative(a), small(uvec4(is_nonzero(a))));
    ON(ROUND_TO_MULTIPLE) return round_to_multiple(a, b);
    ON(PRELU) return choose(is_negative(a), multiply(a, b), a);
    return a;
}

Long integer_step(Step step, Long a, Long b) {
    Long result = integer_op(step.op, a, b);
    if (step.type == TYPE_BOOL) return small(uvec4(is_nonzero(result)));
    if (step.saturates) return saturated(result, step.type);
    if (BYTES_OF(step.type) < 8u) result.low = extend(result.low, step.type);
    return result;
}

bvec4 truth(Long x, uint type) {
    if (type == TYPE_FLOAT64) return bvec4(x.low | x.high << 1);
    return truth(IS_FLOAT(type) ? x.low : x.low | x.high, type);
}

Long bit_step(Step step, Long a, Long b, Long c) {
    uint op = step.op;
    bvec4 within = is_below(b, small(uvec4(64)));
    ON(WHERE) return choose(truth(a, step.source_types.x), b, c);
    ON(FIRST_OF_PAIR) return Long(a.top, a.high.xxzz, a.low.xxzz);
    ON(SECOND_OF_PAIR) return Long(a.top, a.high.yyww, a.low.yyww);
    ON(SWAP_PAIR) return Long(a.top, a.high.yxwz, a.low.yxwz);
    ON(AND) return Long(a.top, a.high & b.high, a.low & b.low);
    ON(OR) return Long(a.top, a.high | b.high, a.low | b.low);
    ON(XOR) return Long(a.top, a.high ^ b.high, a.low ^ b.low);
    ON(LEFT_SHIFT) return choose(within, shifted_left(a, b.low), small(uvec4(0)));
    ON(RIGHT_SHIFT) return choose(within, shifted_right(a, b.low), Long(a.top, uvec4(a.top), uvec4(a.top)));
    return a;
}

Long long_step(Step step, Long a, Long b, Long c) {
    IN(LONG) return integer_step(step, a, b);
    IN(LONG_BITS) return bit_step(step, a, b, c);
    IN(LONG_COMPARISON) return small(verdict(parameter(step, 0), order(is_less(a, b), is_less(b, a))));
    Wide value = ramp_value(step, a.low);
    return Long(ivec4(0), uvec4(value.high), value.low);
}

// For the other domains, which take such a source as a float32.
uvec4 as_float32(Long x, inout uint type) {
    if (BYTES_OF(type) < 8u) return x.low;
    type = TYPE_FLOAT32;
    return floatBitsToUint(to_float(x));
}
