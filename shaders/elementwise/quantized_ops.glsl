// Steps that give quantized values; docs/quantization.md has the formulas. quantized.py lays out
// their parameters: the output's bounds and zero point, the operands' zero points, then their own.
#include "exact_division.glsl"
#include "fixed_point.glsl"
#include "predicates.glsl"
#include "soft_float.glsl"
#include "step.glsl"

int own(Step step, uint index) { return parameter(step, QUANTIZED_OWN + index); }

// rounding_shift, in fewer instructions, for |x| < 2^30.
ivec4 small_rounding_shift(ivec4 x, int n) {
    return (x + int((1u << n) >> 1) + ((x >> 31) & -min(n, 1))) >> n;
}

// Of LiteRT's two input multipliers, that of the larger scale is exactly a half, and the planner
// puts that operand first. The other is split in two, so that its product needs only 32 bits.
ivec4 weighted_sum(Step step, ivec4 a, ivec4 b) {
    int a_weight = own(step, 0), b_sign = own(step, 1);
    int low_bits = step.type == TYPE_INT16 ? 31 - int(HEADROOM_ADD_16) : 31 - int(HEADROOM_ADD_8);
    int high = own(step, 2) >> low_bits, low = own(step, 2) & ((1 << low_bits) - 1);
    ivec4 scaled = b * high + ((b * low + (1 << (low_bits - 1))) >> low_bits);
    ivec4 total = a * a_weight + small_rounding_shift(scaled, -own(step, 3)) * b_sign;
    return small_rounding_shift(high_product(total, ivec4(own(step, 4))), -own(step, 5));
}

ivec4 squared_difference(Step step, ivec4 a, ivec4 b) {
    ivec4 gap = rescale(a << HEADROOM_SQUARED_DIFFERENCE, own(step, 0), own(step, 1)) -
                rescale(b << HEADROOM_SQUARED_DIFFERENCE, own(step, 2), own(step, 3));
    return rescale(gap * gap, own(step, 4), own(step, 5));
}

ivec4 quotient(Step step, ivec4 a, ivec4 b) {
    ivec4 top = mix(a, -a, lessThan(b, ivec4(0))), bottom = max(abs(b), 1);
    ivec4 headroom = 30 - findMSB(top);
    ivec4 scaled = high_product(high_product(top << headroom, reciprocal(bottom)), ivec4(own(step, 0)));
    ivec4 shift = headroom + findMSB(bottom) - own(step, 1);
    // Unshifted, any nonzero result saturates. Past 31, where LiteRT's shift is undefined, it is 0.
    ivec4 steps = mix(rounding_shift(scaled, clamp(shift, 0, 31)), ivec4(0), greaterThan(shift, ivec4(31)));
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

// x / scale, rounded to float32 and then away from zero. The device's own quotient rounds the same
// way unless it is beside a tie, or the scale is so extreme that subnormals come into it.
ivec4 quantize(vec4 x, vec4 scale) {
    const float BEYOND_INT16 = 131072.0, DOUBT = 1.0 / 1048576.0;
    precise vec4 size = min(abs(x) / scale, BEYOND_INT16);
    precise vec4 past_tie = size - floor(size) - 0.5;
    bvec4 extreme = either(lessThan(scale, vec4(1e-30)), greaterThan(scale, vec4(1e30)));
    if (any(either(lessThan(abs(past_tie), size * DOUBT), extreme))) {
        size = mix(vec4(BEYOND_INT16), min(exact_quotient(x, scale), BEYOND_INT16), is_finite(x));
    }
    ivec4 steps = (ivec4(mix(size, vec4(0), is_nan(x)) * 2.0) + 1) >> 1;
    return mix(steps, -steps, lessThan(floatBitsToInt(x), ivec4(0)));
}

// The first of its own parameters is a truth table, as for a plain comparison.
ivec4 compare(Step step, ivec4 a, ivec4 b) {
    Wide gap = exact_sum(step, a, b);
    bvec4 less = is_negative(gap), differs = bvec4(uvec4(gap.high) | gap.low);
    return ivec4(verdict(own(step, 0), order(less, both(differs, not(less)))));
}

ivec4 quantized_op(Step step, ivec4 a, ivec4 b) {
    uint op = step.op;
    ON(ADD) return weighted_sum(step, a, b);
    ON(MULTIPLY) return rescale(a * b, own(step, 0), own(step, 1));
    ON(DIVIDE) return quotient(step, a, b);
    ON(SQUARED_DIFFERENCE) return squared_difference(step, a, b);
    ON(REAL_ADD) return real_result(step, exact_sum(step, a, b), false);
    ON(REAL_SQUARED_DIFFERENCE) return real_result(step, exact_sum(step, a, b), true);
    ON(REAL_MULTIPLY) return real_result(step, product(widened(uvec4(a), true), widened(uvec4(b), true)), false);
    ON(COMPARE) return compare(step, a, b);
    ON(CONVERT) return rescale(a, own(step, 0), own(step, 1));
    return a;
}

uvec4 quantized_step(Step step, uvec4 a, uvec4 b, uvec4 c) {
    int low = parameter(step, QUANTIZED_LOW), high = parameter(step, QUANTIZED_HIGH);
    uint op = step.op;
    ON(QUANTIZE) {
        ivec4 steps = quantize(to_float(a, step.source_types.x), uintBitsToFloat(b));
        return uvec4(clamp(steps + ivec4(c), low, high));
    }
    ivec4 steps = quantized_op(step, ivec4(a) - parameter(step, QUANTIZED_A_ZERO),
                               ivec4(b) - parameter(step, QUANTIZED_B_ZERO));
    return uvec4(to_stored(steps, parameter(step, QUANTIZED_ZERO), low, high));
}
