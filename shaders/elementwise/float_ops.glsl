// Steps computed in float32. `precise` keeps fused steps rounding exactly as separate ones do.
#include "activations.glsl"
#include "angles.glsl"
#include "error_functions.glsl"
#include "half_functions.glsl"
#include "hyperbolic.glsl"
#include "power.glsl"
#include "quotient.glsl"
#include "roots.glsl"
#include "step.glsl"
#include "trigonometry.glsl"

// Whether flooring differs from truncating, given the truncated remainder.
bvec4 floors_further(vec4 rest, vec4 b) {
    return both(not(is_zero(rest)), lessThan(floatBitsToInt(rest) ^ floatBitsToInt(b), ivec4(0)));
}

// NumPy's way: floor(a / b) would be one too high where the quotient rounds up to a whole number.
vec4 floor_divide(vec4 a, vec4 b) {
    // Lift tiny operands, whose remainder would be subnormal and so flushed to zero.
    bvec4 tiny = both(lessThan(abs(b), vec4(1e-20)), lessThan(abs(a), vec4(1e20)));
    precise vec4 lift = mix(vec4(1), vec4(4294967296.0), tiny);
    a *= lift, b *= lift;
    vec4 rest = truncated_remainder(a, b);
    precise vec4 plain = a / b;
    precise vec4 near = with_sign_of(exact_quotient(a - rest, b), plain);
    near -= vec4(floors_further(rest, b));
    precise vec4 whole = floor(near);
    whole += vec4(greaterThan(near - whole, vec4(0.5)));
    return mix(mix(with_sign_of(whole, plain), rest, is_nan(rest)), plain, is_zero(b));
}

// The remainder of floor_divide, which has b's sign.
vec4 remainder(vec4 a, vec4 b) {
    precise vec4 rest = truncated_remainder(a, b), moved = rest + b;
    return with_sign_of(mix(rest, moved, floors_further(rest, b)), b);
}

// NumPy's steps, each rounded to float32. A value too large to scale up is round already.
vec4 round_to_decimals(vec4 x, vec4 per_unit) {
    precise vec4 scaled = x * per_unit;
    return mix(x, with_sign_of(exact_quotient(roundEven(scaled), per_unit), x), is_finite(scaled));
}

vec4 round_to_multiple(vec4 x, vec4 unit) {
    precise vec4 size = roundEven(exact_quotient(x, unit)) * unit;
    return mix(x, with_sign_of(size, x), is_finite(x));
}

vec4 float_op(uint op, uint type, vec4 a, vec4 b, vec4 c) {
    precise vec4 result = a;
    ON(ADD) result = a + b;
    ON(SUBTRACT) result = a - b;
    ON(MULTIPLY) result = a * b;
    ON(DIVIDE) result = quotient(a, b);
    ON(FLOOR_DIVIDE) result = floor_divide(a, b);
    ON(MAXIMUM) result = maximum(a, b);
    ON(MINIMUM) result = minimum(a, b);
    ON(SQUARED_DIFFERENCE) result = (a - b) * (a - b);
    ON(POWER) result = power(a, b);
    ON(CUBE) result = a * a * a;
    ON(DEQUANTIZE) result = (a - c) * b;
    ON(REMAINDER) result = remainder(a, b);
    ON(ABS) result = uintBitsToFloat(magnitude_bits(a));
    ON(NEGATIVE) result = uintBitsToFloat(floatBitsToUint(a) ^ SIGN_BIT);
    ON(SIGN) result = mix(mix(with_sign_of(vec4(1), a), vec4(0), is_zero(a)), a, is_nan(a));
    ON(FLOOR) result = with_sign_of(floor(a), a);
    ON(CEIL) result = with_sign_of(ceil(a), a);
    ON(TRUNCATE) result = with_sign_of(trunc(a), a);
    ON(ROUND) result = with_sign_of(roundEven(a), a);
    ON(ROUND_TO_DECIMALS) result = round_to_decimals(a, b);
    ON(ROUND_TO_MULTIPLE) result = round_to_multiple(a, b);
    ON(ATAN2) result = arc_tangent(a, b, type == TYPE_FLOAT16);
    ON(HYPOT) result = hypotenuse(a, b);
    ON(LOGADDEXP) result = log_of_summed_exponentials(a, b);
    ON(PRELU) result = mix(a, a * b, lessThan(a, vec4(0)));
    return result;
}

// The smooth functions of an x that came from `type`. They make no NaN but NOT_A_NUMBER.
vec4 function(uint op, vec4 x, uint type) {
    bool rough = type == TYPE_FLOAT16;
#define EITHER(name, of_halves, of_floats) ON(name) { if (rough) return of_halves; return of_floats; }
#define EITHER_WIDTH(name, of_16_bits, of_floats) ON(name) { if (rough || type == TYPE_BFLOAT16) return of_16_bits; return of_floats; }
    EITHER_WIDTH(EXP, half_exponential(x), exponential(x))
    EITHER_WIDTH(LOG, half_logarithm(x), logarithm(x))
    EITHER(SQRT, half_square_root(x), square_root(x))
    EITHER_WIDTH(RSQRT, half_inverse_root(x), inverse_root(x))
    EITHER_WIDTH(TANH, half_tangent(x), hyperbolic_tangent(x))
    EITHER_WIDTH(SIGMOID, half_sigmoid(x), sigmoid(x))
    EITHER(GELU, half_gelu(x), gelu(x))
    EITHER(APPROXIMATE_GELU, half_approximate_gelu(x), approximate_gelu(x))
    ON(SIN) return times_sign_of(shifted_sine(abs(x), 0, type), x);
    ON(COS) return shifted_sine(abs(x), 1, type);
    ON(HARD_SWISH) return hard_swish(x);
    EITHER(SILU, half_sigmoid_weighted(x), sigmoid_weighted(x))
    ON(ACOS) return arc_cosine(x, rough);
    ON(ACOSH) return area_cosine(x, rough);
    ON(ASIN) return arc_sine(x, rough);
    ON(ASINH) return area_sine(x, rough);
    ON(ATAN) return arc_tangent(x, rough);
    ON(ATANH) return area_tangent(x, rough);
    ON(COSH) return hyperbolic_cosine(x, rough);
    ON(ERF) return error_function(x, rough);
    ON(ERFC) return error_complement(x, rough);
    ON(EXPM1) return exponential_less_one(x, rough);
    ON(LOG10) return decimal_log(x, rough);
    ON(LOG1P) return log_of_one_plus(x, rough);
    ON(LOG2) return binary_log(x, rough);
    ON(RECIPROCAL) return quotient(vec4(1), x);
    ON(SINH) return hyperbolic_sine(x, rough);
    ON(TAN) return tangent(x, rough);
    return x;
}

uvec4 function_step(Step step, uvec4 a) {
    vec4 x = to_float(a, step.source_types.x), result = function(step.op, x, step.source_types.x);
    bvec4 undefined = step.op == OP_SIN || step.op == OP_COS ? not(is_finite(x)) : is_nan(x);
    if (IS_FLOAT(step.source_types.x)) result = mix(result, NOT_A_NUMBER, undefined);
    return from_float(result, step.type);
}

// Truncates and saturates, with 0 for NaN. GLSL leaves a conversion out of range undefined.
uvec4 float_to_integer(vec4 x, uint type) {
    uint bits = 8u * BYTES_OF(type) - uint(IS_SIGNED(type));
    uint highest = ~0u >> (32u - bits);
    float above = uintBitsToFloat((127u + bits) << 23);
    bvec4 too_high = greaterThanEqual(x, vec4(above));
    vec4 inside = mix(max(x, IS_SIGNED(type) ? -above : 0.0), vec4(0), either(too_high, is_nan(x)));
    uvec4 whole = type == TYPE_UINT32 ? uvec4(inside) : uvec4(ivec4(inside));
    return mix(whole, uvec4(highest), too_high);
}

uvec4 float_step(Step step, uvec4 a, uvec4 b, uvec4 c) {
    uvec3 types = step.source_types;
    vec4 result = float_op(step.op, step.type, to_float(a, types.x), to_float(b, types.y), to_float(c, types.z));
    // Which NaN arithmetic passes on depends on the compiler's operand order, and fusing changes that.
    if (step.op != OP_CONVERT && step.op != OP_ABS && step.op != OP_NEGATIVE) {
        result = mix(result, NOT_A_NUMBER, is_nan(result));
    }
    if (step.clamps) {
        result = clip(result, intBitsToFloat(parameter(step, 0)), intBitsToFloat(parameter(step, 1)));
    }
    if (step.type == TYPE_BOOL) return uvec4(not(is_zero(result)));
    return IS_FLOAT(step.type) ? from_float(result, step.type) : float_to_integer(result, step.type);
}
