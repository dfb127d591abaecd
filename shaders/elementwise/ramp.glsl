// arange's step: start + index * stride. Its parameters are the two as 64-bit fixed point, and the
// exponent of their unit. float32 would be off by many ulp where a range crosses zero.
#include "exact_division.glsl"
#include "soft_float.glsl"
#include "step.glsl"

vec4 nearest_float(Wide x, int exponent) {
    SoftFloat size = soft_float(magnitude(x), ivec4(exponent));
    uvec4 odd = (size.mantissa >> 8) & 1u, up = ((size.mantissa & 0xffu) + 0x7fu + odd) >> 8;
    vec4 result = repacked(Unpacked(ivec4((size.mantissa >> 8) + up), size.exponent + 158));
    return with_sign_of(mix(vec4(0), result, bvec4(size.mantissa)), intBitsToFloat(x.high));
}

Wide ramp_value(Step step, uvec4 index) {
    return sum(wide_parameter(step, 0), product(widened(index, false), wide_parameter(step, 2)));
}

uvec4 ramp_step(Step step, uvec4 index) {
    Wide value = ramp_value(step, index);
    if (!IS_FLOAT(step.type)) return extend(value.low, step.type);
    return from_float(nearest_float(value, parameter(step, 4)), step.type);
}
