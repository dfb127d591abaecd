// From an int32 sum to steps of the output's scale. docs/products.md has the formulas.
#include "fixed_point.glsl"

// away(float64(sum * ratio)), in 32-bit integers. `upper` and `lower` are the ratio's bits.
//
// Rounding the exact product to 53 bits matters only where it lifts the product onto a tie, so
// it is enough to add half of the 53rd bit's worth and to round once.
ivec4 times_float64(ivec4 sum, uvec4 upper, uvec4 lower) {
    uvec4 magnitude = uvec4(abs(sum));
    ivec4 zeros = 31 - findMSB(magnitude | 1u);
    magnitude <<= zeros;
    uvec4 top, middle, spill, unused, carry;
    umulExtended(magnitude, 0x80000000u | upper << 11 | lower >> 21, top, middle);
    umulExtended(magnitude, lower << 11, spill, unused);
    middle = uaddCarry(middle, spill, carry);
    top += carry;
    uaddCarry(middle, uvec4(0x200u) << (top >> 31), carry);
    top += carry;
    ivec4 shift = zeros + 1021 - ivec4(upper >> 20);  // top >> shift counts half steps
    uvec4 halves = mix(top >> clamp(shift, 2, 31), uvec4(0), greaterThan(shift, ivec4(31)));
    return sign(sum) * ivec4((halves + 1u) >> 1);
}

ivec4 times_float32(ivec4 sum, vec4 ratio) {
    const float SATURATED = 1048576.0;
    precise vec4 product = vec4(sum) * ratio;
    return ivec4(roundEven(clamp(product, -SATURATED, SATURATED)));
}

ivec4 requantize(ivec4 sum, uvec4 first, uvec4 second, uint rounding) {
    if (rounding == ROUNDING_FLOAT64) return times_float64(sum, first, second);
    if (rounding == ROUNDING_FLOAT32) return times_float32(sum, uintBitsToFloat(first));
    return rescale(sum, ivec4(first), ivec4(second));
}
