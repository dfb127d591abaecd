// Steps computed in float64. Each op means what it does in float_ops.glsl, bit_ops.glsl or predicates.glsl.
#include "../double/activations.glsl"
#include "../double/logarithms.glsl"
#include "../double/trigonometry.glsl"

layout(constant_id = 46) const bool CONVERTS_DOUBLES = false;  // whether any step does: see DOMAINS

double truncated_remainder(double a, double b) { return double_of(soft_fmod(bits_of(a), bits_of(b))); }

bool floors_further(double rest, double b) { return !is_zero(rest) && has_sign(rest) != has_sign(b); }

double floor_divide(double a, double b) {
    double rest = truncated_remainder(a, b);
    double near = quotient(is_zero(b) ? a : difference(a, rest), b);
    if (is_zero(b)) return near;
    near -= floors_further(rest, b) ? 1.0 : 0.0;
    double whole = floored(near);
    return negated_where(has_sign(a) != has_sign(b), magnitude(near - whole > 0.5 ? whole + 1.0 : whole));
}

double remainder(double a, double b) {
    double rest = truncated_remainder(a, b);
    return with_sign_of(floors_further(rest, b) ? sum(rest, b) : rest, b);
}

double round_to_decimals(double x, double per_unit) {
    double scaled = product(x, per_unit);
    return is_finite(scaled) ? quotient(rounded(scaled), per_unit) : x;
}

double next_after(double a, double b) {
    if (is_nan(a) || is_nan(b)) return DOUBLE_NAN;
    if (!is_less(a, b) && !is_less(b, a)) return b;
    if (is_zero(a)) return with_sign_of(double_of(uvec2(1, 0)), b);
    return double_of(sum(bits_of(a), sign_extended(is_less(a, b) != has_sign(a) ? 1 : -1)));
}

double double_op(uint op, double a, double b, double c) {
    ON(ADD) return sum(a, b);
    ON(SUBTRACT) return difference(a, b);
    ON(MULTIPLY) return product(a, b);
    ON(DIVIDE) return quotient(a, b);
    ON(FLOOR_DIVIDE) return floor_divide(a, b);
    ON(MAXIMUM) return maximum(a, b);
    ON(MINIMUM) return minimum(a, b);
    ON(SQUARED_DIFFERENCE) return product(a - b, a - b);
    ON(POWER) return power(a, b);
    ON(CUBE) return product(a * a, a);
    ON(DEQUANTIZE) return (a - c) * b;
    ON(REMAINDER) return remainder(a, b);
    ON(ABS) return magnitude(a);
    ON(NEGATIVE) return negated_where(true, a);
    ON(SIGN) return is_nan(a) ? a : is_zero(a) ? 0.0 : with_sign_of(1.0, a);
    ON(FLOOR) return floored(a);
    ON(CEIL) return double_of(soft_whole(bits_of(a), !has_sign(a)));
    ON(TRUNCATE) return double_of(soft_whole(bits_of(a), false));
    ON(ROUND) return rounded(a);
    ON(ROUND_TO_DECIMALS) return round_to_decimals(a, b);
    ON(ROUND_TO_MULTIPLE) return product(rounded(quotient(a, b)), b);
    ON(ATAN2) return arc_tangent(a, b);
    ON(HYPOT) return hypotenuse(a, b);
    ON(LOGADDEXP) return log_of_summed_exponentials(a, b);
    ON(PRELU) return has_sign(a) && !is_zero(a) ? product(a, b) : a;
    ON(COPY_SIGN) return with_sign_of(a, b);
    ON(NEXT_AFTER) return next_after(a, b);
    return a;
}

double double_function(uint op, double x) {
    ON(EXP) return exponential(x);
    ON(LOG) return logarithm(x);
    ON(SQRT) return square_root(x);
    ON(RSQRT) return moderate_quotient(1.0, square_root(x));
    ON(TANH) return hyperbolic_tangent(x);
    ON(SIGMOID) return sigmoid(x);
    ON(GELU) return gelu(x);
    ON(APPROXIMATE_GELU) return approximate_gelu(x);
    ON(SIN) return sine(x);
    ON(COS) return cosine(x);
    ON(HARD_SWISH) return hard_swish(x);
    ON(SILU) return sigmoid_weighted(x);
    ON(ACOS) return arc_cosine(x);
    ON(ACOSH) return area_cosine(x);
    ON(ASIN) return arc_sine(x);
    ON(ASINH) return area_sine(x);
    ON(ATAN) return arc_tangent(x, 1.0);
    ON(ATANH) return area_tangent(x);
    ON(COSH) return hyperbolic_cosine(x);
    ON(ERF) return error_function(x);
    ON(ERFC) return error_complement(x);
    ON(EXPM1) return exponential_less_one(x);
    ON(LOG10) return decimal_log(x);
    ON(LOG1P) return log_of_one_plus(x, 0);
    ON(LOG2) return binary_log(x);
    ON(RECIPROCAL) return quotient(1.0, x);
    ON(SINH) return hyperbolic_sine(x);
    ON(TAN) return tangent(x);
    return x;
}

uint double_predicate(Step step, double a, double b) {
    uint op = step.op, order = is_less(a, b) ? ORDER_LESS : is_less(b, a) ? ORDER_GREATER : ORDER_EQUAL;
    ON(COMPARE) return uint(parameter(step, 0)) >> (is_nan(a) || is_nan(b) ? ORDER_NONE : order) & 1u;
    ON(LOGICAL) return uint(parameter(step, 0)) >> 2u * uint(!is_zero(a)) + uint(!is_zero(b)) & 1u;
    ON(IS_NAN) return uint(is_nan(a));
    ON(IS_INFINITE) return uint(is_infinite(a));
    ON(HAS_SIGN) return uint(has_sign(a));
    return uint(is_finite(a));
}

double source_double(uvec2 element, uint type) { return CONVERTS_DOUBLES ? to_double(element, type) : double_of(element); }

uvec2 double_lane(Step step, uvec2 first, uvec2 second, uvec2 third) {
    uvec3 types = step.source_types;
    double a = source_double(first, types.x), b = source_double(second, types.y), result;
    IN(DOUBLE_PREDICATE) return uvec2(double_predicate(step, a, b), 0);
    IN(DOUBLE_FUNCTION) result = mix(double_function(step.op, a), a, is_nan(a));
    IN(DOUBLE) result = double_op(step.op, a, b, USES(OP_DEQUANTIZE) ? source_double(third, types.z) : a);
    bool keeps_bits = step.op == OP_CONVERT || step.op == OP_ABS || step.op == OP_NEGATIVE || step.op == OP_COPY_SIGN;
    uvec2 bits = choose(all(bvec2(!keeps_bits, is_nan(result))), QUIET_NAN, bits_of(result));
    return CONVERTS_DOUBLES ? from_double(double_of(bits), step.type) : bits;
}

// One copy of the code serves the four lanes, unless the driver finds it short enough to unroll.
Long double_step(Step step, Long a, Long b, Long c) {
    Long result = small(uvec4(0));
    for (int lane = 0; lane < 4; lane++) {
        result = rotated(result, double_lane(step, first_of(a), first_of(b), first_of(c)));
        a = rotated(a, uvec2(0)), b = rotated(b, uvec2(0)), c = rotated(c, uvec2(0));
    }
    return result;
}
