// Steps computed in float32. `precise` keeps fused steps rounding exactly as separate ones do.
#include "activations.glsl"
#include "power.glsl"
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
    precise vec4 quotient = with_sign_of(exact_quotient(a - rest, b), plain);
    quotient -= vec4(floors_further(rest, b));
    precise vec4 whole = floor(quotient);
    whole += vec4(greaterThan(quotient - whole, vec4(0.5)));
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

vec4 float_op(uint op, vec4 a, vec4 b, vec4 c) {
    precise vec4 result = a;
    ON(ADD) result = a + b;
    ON(SUBTRACT) result = a - b;
    ON(MULTIPLY) result = a * b;
    ON(DIVIDE) result = a / b;
    ON(FLOOR_DIVIDE) result = floor_divide(a, b);
    ON(MAXIMUM) result = maximum(a, b);
    ON(MINIMUM) result = minimum(a, b);
    ON(SQUARED_DIFFERENCE) result = (a - b) * (a - b);
    ON(POWER) result = power(a, b);
    ON(DEQUANTIZE) result = (a - c) * b;
    ON(REMAINDER) result = remainder(a, b);
    ON(ABS) result = uintBitsToFloat(magnitude_bits(a));
    ON(NEGATIVE) result = uintBitsToFloat(floatBitsToUint(a) ^ SIGN_BIT);
    ON(SIGN) result = mix(mix(with_sign_of(vec4(1), a), vec4(0), is_zero(a)), a, is_nan(a));
    ON(FLOOR) result = with_sign_of(floor(a), a);
    ON(CEIL) result = with_sign_of(ceil(a), a);
    ON(ROUND) result = with_sign_of(roundEven(a), a);
    ON(ROUND_TO_DECIMALS) result = round_to_decimals(a, b);
    ON(ROUND_TO_MULTIPLE) result = round_to_multiple(a, b);
    ON(EXP) result = exponential(a);
    ON(LOG) result = logarithm(a);
    ON(SQRT) result = square_root(a);
    ON(RSQRT) result = 1.0 / square_root(a);
    ON(SIN) result = sine(a);
    ON(COS) result = cosine(a);
    ON(TANH) result = hyperbolic_tangent(a);
    ON(SIGMOID) result = sigmoid(a);
    ON(HARD_SWISH) result = hard_swish(a);
    ON(GELU) result = gelu(a);
    ON(APPROXIMATE_GELU) result = approximate_gelu(a);
    ON(PRELU) result = mix(a, a * b, lessThan(a, vec4(0)));
    return result;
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
    vec4 result = float_op(step.op, to_float(a, types.x), to_float(b, types.y), to_float(c, types.z));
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
