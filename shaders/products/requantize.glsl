// From an int32 sum to steps of the output's scale. docs/internals/formulas.md has the formulas.
#include "fixed_point.glsl"

// The top 32 bits of a float64's mantissa, and the rest.
uvec4 leading_bits(uvec4 upper, uvec4 lower) { return 0x80000000u | upper << 11 | lower >> 21; }
uvec4 trailing_bits(uvec4 lower) { return lower << 11; }

// The integer nearest to the float64 of a product, from the product's top 64 bits. `zeros` is how
// far the sum was moved to the left to fill 32 bits, and `upper` holds the ratio's exponent.
//
// Rounding the exact product to 53 bits matters only where it lifts the product onto a tie, so
// it is enough to add half of the 53rd bit's worth and to round once.
ivec4 rounded_as_float64(uvec4 top, uvec4 middle, ivec4 zeros, uvec4 upper) {
    uvec4 carry;
    uaddCarry(middle, uvec4(0x200u) << (top >> 31), carry);
    top += carry;
    ivec4 shift = zeros + 1021 - ivec4(upper >> 20);  // top >> shift counts half steps
    uvec4 halves = mix(top >> clamp(shift, 2, 31), uvec4(0), greaterThan(shift, ivec4(31)));
    return ivec4((halves + 1u) >> 1);
}

// away(float64(sum * ratio)), in 32-bit integers. `upper` and `lower` are the ratio's bits.
ivec4 times_float64(ivec4 sum, uvec4 upper, uvec4 lower) {
    uvec4 magnitude = uvec4(abs(sum));
    ivec4 zeros = 31 - findMSB(magnitude | 1u);
    magnitude <<= zeros;
    uvec4 top, middle, spill, unused, carry;
    umulExtended(magnitude, leading_bits(upper, lower), top, middle);
    umulExtended(magnitude, trailing_bits(lower), spill, unused);
    middle = uaddCarry(middle, spill, carry);
    return sign(sum) * rounded_as_float64(top + carry, middle, zeros, upper);
}

ivec4 times_float32(vec4 sum, vec4 ratio) {
    const float SATURATED = 1048576.0;
    precise vec4 product = sum * ratio;
    return ivec4(roundEven(clamp(product, -SATURATED, SATURATED)));
}

ivec4 requantize(ivec4 sum, uvec4 first, uvec4 second, uint rounding) {
    if (rounding == ROUNDING_FLOAT64) return times_float64(sum, first, second);
    if (rounding == ROUNDING_FLOAT32) return times_float32(vec4(sum), uintBitsToFloat(first));
    if (rounding == ROUNDING_SMALL_FIXED_POINT) {
        const int REACH = (1 << 29) - 1;
        return rounded_twice(clamp(sum, -REACH, REACH) << 2, ivec4(first), -ivec4(second));
    }
    return rescale(sum, ivec4(first), ivec4(second));
}
