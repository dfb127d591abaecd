// Steps on plain integers. A result's low half is exact, which wrapping needs; its high half has
// the right sign and is 0 or -1 only if exact, which saturating needs. Drivers drop an unused half.
#include "nan.glsl"
#include "step.glsl"
#include "wide.glsl"

// uint32 with a signed type is for long_ops.glsl, so one 32-bit comparison serves.
bvec4 is_less(Wide a, Wide b, bool is_signed) {
    return is_signed ? lessThan(ivec4(a.low), ivec4(b.low)) : lessThan(a.low, b.low);
}

// Of two magnitudes. A high half that is not 0 becomes 1, so that it cannot overflow in turn.
Wide capped_product(Wide a, Wide b) {
    uvec4 high, low;
    umulExtended(a.low, b.low, high, low);
    return Wide(ivec4(bvec4(ivec4(high) | a.high | b.high)), low);
}

Wide multiply(Wide a, Wide b) {
    Wide size = capped_product(magnitude(a), magnitude(b));
    return Wide(negated_where(notEqual(is_negative(a), is_negative(b)), size).high, a.low * b.low);
}

// Over 0 it gives 0, as NumPy does. GLSL leaves that undefined, and negative operands too.
Wide floor_divide(Wide a, Wide b) {
    uvec4 top = magnitude(a).low, bottom = magnitude(b).low;
    uvec4 quotient = top / max(bottom, 1u);
    bvec4 negative = notEqual(is_negative(a), is_negative(b));
    quotient += uvec4(both(negative, notEqual(quotient * bottom, top)));
    return negated_where(negative, widened(quotient * min(bottom, 1u), false));
}

// It has b's sign, and is 0 over 0.
Wide remainder(Wide a, Wide b) {
    uvec4 bottom = magnitude(b).low, rest = magnitude(a).low % max(bottom, 1u);
    rest = mix(rest, bottom - rest, both(notEqual(is_negative(a), is_negative(b)), bvec4(rest)));
    return negated_where(is_negative(b), widened(rest, false));
}

// floor_divide for operands of up to 16 bits. Half a step keeps each quotient clear of whole
// numbers by more than any device's error.
ivec4 short_floor_divide(ivec4 a, ivec4 b) {
    precise vec4 bottom = vec4(b), top = vec4(a) + with_sign_of(vec4(0.5), bottom);
    return mix(ivec4(0), ivec4(floor(top / bottom)), bvec4(b));
}

ivec4 short_remainder(ivec4 a, ivec4 b) { return mix(b, a - b * short_floor_divide(a, b), bvec4(b)); }

// Ties go to the even multiple.
Wide round_to_multiple(Wide a, uvec4 unit) {
    uvec4 size = magnitude(a).low, count = size / unit, rest = size - count * unit;
    count += uvec4(greaterThan(rest + (count & 1u), unit - rest));
    return negated_where(is_negative(a), widened(count * unit, false));
}

// A negative exponent truncates: the result is 0 unless the base is 1 or -1.
Wide power(Wide base, Wide exponent) {
    Wide result = widened(uvec4(1), false), square = magnitude(base);
    bvec4 vanishes = both(is_negative(exponent), notEqual(square.low, uvec4(1)));
    for (uvec4 bits = exponent.low; any(bvec4(bits)); bits >>= 1) {
        result = choose(bvec4(bits & 1u), capped_product(result, square), result);
        square = capped_product(square, square);
    }
    result = negated_where(both(is_negative(base), bvec4(exponent.low & 1u)), result);
    return choose(vanishes, widened(uvec4(0), false), result);
}

// The low half of power(), which is all that wrapping needs.
uvec4 wrapped_power(Wide base, Wide exponent) {
    bvec4 vanishes = both(is_negative(exponent), notEqual(magnitude(base).low, uvec4(1)));
    uvec4 result = uvec4(not(vanishes)), square = base.low;
    // Only 1 and -1 have negative powers, which the exponent's last bit decides.
    uvec4 bits = mix(exponent.low, exponent.low & 1u, is_negative(exponent));
    for (; (bits.x | bits.y | bits.z | bits.w) != 0u; bits >>= 1) {
        result = mix(result, result * square, bvec4(bits & 1u));
        square *= square;
    }
    return result;
}

Wide squared_difference(Wide a, Wide b) {
    Wide gap = magnitude(difference(a, b));
    return capped_product(gap, gap);
}

Wide integer_op(Step step, Wide a, Wide b) {
    uint op = step.op;
    uvec2 types = step.source_types.xy;
    bool is_signed = IS_SIGNED(types.x) || IS_SIGNED(types.y);
    bool is_short = BYTES_OF(types.x) <= 2u && BYTES_OF(types.y) <= 2u;
    ON(ADD) return sum(a, b);
    ON(SUBTRACT) return difference(a, b);
    ON(MULTIPLY) return multiply(a, b);
    ON(FLOOR_DIVIDE) if (is_short) return widened(uvec4(short_floor_divide(ivec4(a.low), ivec4(b.low))), true);
    ON(FLOOR_DIVIDE) return floor_divide(a, b);
    ON(MAXIMUM) return choose(is_less(a, b, is_signed), b, a);
    ON(MINIMUM) return choose(is_less(a, b, is_signed), a, b);
    ON(SQUARED_DIFFERENCE) return squared_difference(a, b);
    ON(POWER) if (!step.saturates) return widened(wrapped_power(a, b), false);
    ON(POWER) return power(a, b);
    ON(CUBE) return multiply(multiply(a, a), a);
    ON(REMAINDER) if (is_short) return widened(uvec4(short_remainder(ivec4(a.low), ivec4(b.low))), true);
    ON(REMAINDER) return remainder(a, b);
    ON(ABS) return magnitude(a);
    ON(NEGATIVE) return negated_where(bvec4(true), a);
    ON(SIGN) return negated_where(is_negative(a), widened(min(a.low, 1u), false));
    ON(ROUND_TO_MULTIPLE) return round_to_multiple(a, b.low);
    ON(PRELU) return choose(is_negative(a), multiply(a, b), a);
    return a;
}

uvec4 saturated(Wide x, uint type) {
    uint highest = ~0u >> (32u - 8u * BYTES_OF(type) + uint(IS_SIGNED(type)));
    uvec4 if_positive = mix(min(x.low, highest), uvec4(highest), bvec4(x.high));
    uvec4 if_negative = mix(max(x.low, ~highest), uvec4(~highest), bvec4(~x.high));
    return mix(if_positive, IS_SIGNED(type) ? if_negative : uvec4(0), is_negative(x));
}

uvec4 integer_step(Step step, uvec4 a, uvec4 b) {
    uvec3 types = step.source_types;
    Wide exact = integer_op(step, widened(a, IS_SIGNED(types.x)), widened(b, IS_SIGNED(types.y)));
    uvec4 result = step.saturates ? saturated(exact, step.type) : extend(exact.low, step.type);
    if (step.type == TYPE_BOOL) result = min(exact.low, 1u);
    if (!step.clamps) return result;
    int low = parameter(step, 0), high = parameter(step, 1);
    return IS_SIGNED(step.type) ? uvec4(clamp(ivec4(result), low, high))
                                : clamp(result, uint(low), uint(high));
}
