#version 450
// What each of GLSL's operations on a double becomes on a device that has none. This is no kernel:
// vkops/_spirv/doubles.py links these functions into shaders, by name. `const` passes by value.
#include "conversions.glsl"

const uvec2 ZERO = uvec2(0), ONE = uvec2(0, HIGH_OF_ONE);

uvec2 op_negate(const uvec2 x) { return x ^ uvec2(0, SIGN_BIT); }
uvec2 op_add(const uvec2 a, const uvec2 b) { return soft_add(a, b); }
uvec2 op_subtract(const uvec2 a, const uvec2 b) { return soft_add(a, op_negate(b)); }
uvec2 op_multiply(const uvec2 a, const uvec2 b) { return soft_multiply(a, b); }
uvec2 op_divide(const uvec2 a, const uvec2 b) { return soft_divide(a, b); }

bool op_isnan(const uvec2 x) { return soft_is_nan(x); }
bool op_isinf(const uvec2 x) { return soft_is_infinite(x); }
bool are_ordered(uvec2 a, uvec2 b) { return all(not(bvec2(soft_is_nan(a), soft_is_nan(b)))); }
bool op_equal(const uvec2 a, const uvec2 b) { return all(bvec2(are_ordered(a, b), soft_rank(a) == soft_rank(b))); }
bool op_not_equal(const uvec2 a, const uvec2 b) { return !op_equal(a, b); }
bool op_less(const uvec2 a, const uvec2 b) { return all(bvec2(are_ordered(a, b), is_below(soft_rank(a), soft_rank(b)))); }
bool op_greater(const uvec2 a, const uvec2 b) { return op_less(b, a); }
bool op_less_equal(const uvec2 a, const uvec2 b) { return are_ordered(a, b) != op_less(b, a); }
bool op_greater_equal(const uvec2 a, const uvec2 b) { return op_less_equal(b, a); }
uvec2 op_select(const bool condition, const uvec2 a, const uvec2 b) { return choose(condition, a, b); }
uvec2 op_copy(const uvec2 x) { return x; }

uvec2 op_from_float(const float x) { return soft_from_float(x); }
float op_to_float(const uvec2 x) { return uintBitsToFloat(soft_to_float(x, 32, 23)); }
uvec2 op_from_signed(const uvec2 x) { return soft_from_integer(x, true); }
uvec2 op_from_unsigned(const uvec2 x) { return soft_from_integer(x, false); }
uvec2 op_to_signed(const uvec2 x) { return soft_to_integer(x, 64, true); }
uvec2 op_to_unsigned(const uvec2 x) { return soft_to_integer(x, 64, false); }
uvec2 op_from_int(const int x) { return op_from_signed(sign_extended(x)); }
uvec2 op_from_uint(const uint x) { return op_from_unsigned(uvec2(x, 0)); }
int op_to_int(const uvec2 x) { return int(soft_to_integer(x, 32, true).x); }
uint op_to_uint(const uvec2 x) { return soft_to_integer(x, 32, false).x; }

uvec2 op_abs(const uvec2 x) { return soft_abs(x); }
uvec2 op_sign(const uvec2 x) { return choose(soft_is_zero(x), ZERO, ONE | uvec2(0, x.y & SIGN_BIT)); }
uvec2 op_round(const uvec2 x) { return soft_round(x); }
uvec2 op_trunc(const uvec2 x) { return soft_whole(x, false); }
uvec2 op_floor(const uvec2 x) { return soft_whole(x, x.y >= SIGN_BIT); }
uvec2 op_ceil(const uvec2 x) { return soft_whole(x, x.y < SIGN_BIT); }
uvec2 op_fract(const uvec2 x) { return op_subtract(x, op_floor(x)); }
uvec2 op_mod(const uvec2 a, const uvec2 b) { return op_subtract(a, op_multiply(b, op_floor(op_divide(a, b)))); }
uvec2 op_sqrt(const uvec2 x) { return soft_sqrt(x); }
uvec2 op_inversesqrt(const uvec2 x) { return op_divide(ONE, op_sqrt(x)); }
uvec2 op_ldexp(const uvec2 x, const int exponent) { return soft_ldexp(x, exponent); }
uvec2 op_min(const uvec2 a, const uvec2 b) { return choose(op_less(b, a), b, a); }
uvec2 op_max(const uvec2 a, const uvec2 b) { return choose(op_less(a, b), b, a); }
uvec2 op_clamp(const uvec2 x, const uvec2 low, const uvec2 high) { return op_min(op_max(x, low), high); }
uvec2 op_step(const uvec2 edge, const uvec2 x) { return choose(op_less(x, edge), ZERO, ONE); }
uvec2 op_fma(const uvec2 a, const uvec2 b, const uvec2 c) { return op_add(op_multiply(a, b), c); }
uvec2 op_mix(const uvec2 a, const uvec2 b, const uvec2 t) { return op_fma(a, op_subtract(ONE, t), op_multiply(b, t)); }

uvec2 op_smoothstep(const uvec2 low, const uvec2 high, const uvec2 x) {
    uvec2 t = op_clamp(op_divide(op_subtract(x, low), op_subtract(high, low)), ZERO, ONE);
    return op_multiply(op_multiply(t, t), op_subtract(op_from_int(3), op_add(t, t)));
}

void main() {}
