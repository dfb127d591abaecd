// Steps that give quantized values; see docs/internals/formulas.md. quantized.py lays out
// their parameters: the output's bounds and zero point, the operands' zero points, then their own.
// `saturates` marks a step whose values may be too large for the quick formulas.
#include "exact_division.glsl"
#include "fixed_point.glsl"
#include "polynomial.glsl"
#include "predicates.glsl"
#include "soft_float.glsl"
#include "step.glsl"

const float BEYOND_INT16 = 131072.0;

int own(Step step, uint index) { return parameter(step, QUANTIZED_OWN + index); }

// x by the multiplier that starts at its own parameter `index`.
ivec4 scaled(Step step, ivec4 x, uint index) {
    if (step.saturates) return rescale(x, own(step, index), own(step, index + 1u));
    return small_rescale(x, ivec4(own(step, index)), ivec4(own(step, index + 1u)));
}

// The same for a multiplier below 1.
ivec4 shrunk(Step step, ivec4 x, uint index) {
    ivec4 mantissa = ivec4(own(step, index)), shift = ivec4(-own(step, index + 1u));
    if (step.saturates) return rounding_shift(high_product(x, mantissa), shift);
    return rounded_twice(x << 2, mantissa, shift);
}

// Of LiteRT's two input multipliers, that of the larger scale is exactly a half, and the planner
// puts that operand first.
ivec4 weighted_sum(Step step, ivec4 a, ivec4 b) {
    b <<= step.type == TYPE_INT16 ? HEADROOM_ADD_16 : HEADROOM_ADD_8;
    return shrunk(step, a * own(step, 0) + shrunk(step, b, 2) * own(step, 1), 4);
}

ivec4 squared_difference(Step step, ivec4 a, ivec4 b) {
    const uint HEADROOM = HEADROOM_SQUARED_DIFFERENCE;
    ivec4 gap = (a << (HEADROOM - 1u)) - shrunk(step, b << HEADROOM, 0);
    return shrunk(step, gap * gap, 2);
}

// a by one multiplier, or where it is negative a * b by another.
ivec4 leaky(Step step, ivec4 a, ivec4 b) {
    return mix(scaled(step, a, 0), scaled(step, a * b, 2), lessThan(a, ivec4(0)));
}

ivec4 quotient(Step step, ivec4 a, ivec4 b) {
    ivec4 top = mix(a, -a, lessThan(b, ivec4(0))), bottom = max(abs(b), 1);
    ivec4 headroom = 30 - findMSB(top);
    ivec4 ratio = high_product(high_product(top << headroom, reciprocal(bottom)), ivec4(own(step, 0)));
    ivec4 shift = headroom + findMSB(bottom) - own(step, 1);
    // Unshifted, any nonzero result saturates. Past 31, where LiteRT's shift is undefined, it is 0.
    ivec4 steps = mix(rounding_shift(ratio, clamp(shift, 0, 31)), ivec4(0), greaterThan(shift, ivec4(31)));
    return mix(steps, sign(a) << 30, equal(b, ivec4(0)));
}

// a and b by their 45-bit weights, exactly, as nearly equal terms may cancel.
Wide exact_sum(Step step, ivec4 a, ivec4 b) {
    return sum(product(widened(uvec4(a), true), wide_parameter(step, QUANTIZED_OWN + 2)),
               product(widened(uvec4(b), true), wide_parameter(step, QUANTIZED_OWN + 4)));
}

ivec4 real_result(Step step, Wide exact, bool squared) {
    SoftFloat factor = SoftFloat(uvec4(own(step, 0)), ivec4(own(step, 1)));
    SoftFloat size = product(soft_float(magnitude(exact), ivec4(0)), factor);
    if (squared) return rounded(product(size, size));
    return mix(rounded(size), -rounded(size), is_negative(exact));
}

// |x| / scale, rounded to float32 and then to an integer, for any scale.
ivec4 exactly_quantized(vec4 x, vec4 scale, bool ties_to_even) {
    vec4 size = mix(vec4(BEYOND_INT16), min(exact_quotient(x, scale), BEYOND_INT16), is_finite(x));
    return ties_to_even ? ivec4(roundEven(size)) : (ivec4(size * 2.0) + 1) >> 1;
}

// The same for a moderate scale. The device's own quotient finds the nearest tie, and an exact
// remainder tells whether float32 would round the true quotient to below it.
ivec4 quickly_quantized(vec4 x, vec4 scale, uint type, bool ties_to_even) {
    // The scale goes in parts short enough for their products with the tie to be exact.
    const int BITS = BYTES_OF(type) == 1u ? 12 : 6;
    precise vec4 whole = floor(min(abs(x) * (1.0 / scale), BYTES_OF(type) == 1u ? 512.0 : 65536.0));
    precise vec4 tie = whole + 0.5, rest = abs(x), taken = vec4(0);
    [[unroll]] for (int dropped = 24 - BITS; dropped >= 0; dropped -= BITS) {
        precise vec4 leading = uintBitsToFloat(floatBitsToUint(scale) >> dropped << dropped);
        rest = mad(tie, taken - leading, rest);
        taken = leading;
    }
    vec4 binade = uintBitsToFloat(floatBitsToUint(tie) - 1u & INFINITY_BITS);
    if (ties_to_even) {  // an even number is left only by a quotient that rounds to above the tie
        binade = mix(-uintBitsToFloat(floatBitsToUint(tie) & INFINITY_BITS), binade, bvec4(ivec4(whole) & 1));
    }
    precise vec4 half_place = scale * (1.0 / 16777216.0);
    return ivec4(whole) + 1 + (floatBitsToInt(mad(binade, half_place, rest)) >> 31);
}

ivec4 quantized_size(Step step, vec4 x, vec4 scale) {
    if (IS_FLOAT(step.source_types.x)) x = mix(x, vec4(0), is_nan(x));
    bool even = step.op == OP_ROUND;
    return step.saturates ? exactly_quantized(x, scale, even) : quickly_quantized(x, scale, step.type, even);
}

uvec4 quantized(Step step, uvec4 lanes, uvec4 scale, uvec4 zero_point, int low, int high) {
    vec4 x = to_float(lanes, step.source_types.x);
    ivec4 sign = floatBitsToInt(x) >> 31 | 1;
    return uvec4(clamp(quantized_size(step, x, uintBitsToFloat(scale)) * sign + ivec4(zero_point), low, high));
}

// The first of its own parameters is a truth table, as for a plain comparison.
ivec4 compare(Step step, ivec4 a, ivec4 b) {
    if (!step.saturates) {
        ivec4 left = a * own(step, 1), right = b * own(step, 2);
        return ivec4(verdict(own(step, 0), order(lessThan(left, right), greaterThan(left, right))));
    }
    Wide gap = exact_sum(step, a, b);
    bvec4 less = is_negative(gap), differs = bvec4(uvec4(gap.high) | gap.low);
    return ivec4(verdict(own(step, 0), order(less, both(differs, not(less)))));
}

// See quantized.py. The parameters after the bounds are the shift, the offset and the weights.
ivec4 fitted(Step step, ivec4 a, ivec4 b) {
    return (a * parameter(step, 4) + parameter(step, 3) + b * parameter(step, 5)) >> parameter(step, 2);
}

ivec4 quantized_op(Step step, ivec4 a, ivec4 b) {
    uint op = step.op;
    ON(ADD) return weighted_sum(step, a, b);
    ON(MULTIPLY) return scaled(step, a * b, 0);
    ON(DIVIDE) return quotient(step, a, b);
    ON(SQUARED_DIFFERENCE) return squared_difference(step, a, b);
    ON(REAL_ADD) return real_result(step, exact_sum(step, a, b), false);
    ON(REAL_SQUARED_DIFFERENCE) return real_result(step, exact_sum(step, a, b), true);
    ON(REAL_MULTIPLY) return real_result(step, product(widened(uvec4(a), true), widened(uvec4(b), true)), false);
    ON(PRELU) return leaky(step, a, b);
    ON(COMPARE) return compare(step, a, b);
    ON(CONVERT) return scaled(step, a, 0);
    return a;
}

uvec4 quantized_step(Step step, uvec4 a, uvec4 b, uvec4 c) {
    int low = parameter(step, QUANTIZED_LOW), high = parameter(step, QUANTIZED_HIGH);
    uint op = step.op;
    ON(QUANTIZE) return quantized(step, a, b, c, low, high);
    ON(ROUND) return quantized(step, a, b, c, low, high);  // the same, with ties to even
    ON(FITTED) return uvec4(clamp(fitted(step, ivec4(a), ivec4(b)), low, high));
    ON(FITTED_BY_SIGN) return uvec4(clamp(fitted(step, ivec4(a), ivec4(a - b) >> 31), low, high));
    ivec4 steps = quantized_op(step, ivec4(a) - parameter(step, QUANTIZED_A_ZERO),
                               ivec4(b) - parameter(step, QUANTIZED_B_ZERO));
    return uvec4(to_stored(steps, parameter(step, QUANTIZED_ZERO), low, high));
}
