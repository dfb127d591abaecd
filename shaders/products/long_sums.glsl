// Sums of 64 bits, which int16 activations need, and their way to the output's scale.
// docs/internals/networks.md has the formulas.

struct LongSums {
    uvec4 high, low;
};

LongSums lengthened(ivec4 sums) { return LongSums(uvec4(sums >> 31), uvec4(sums)); }

LongSums plus(LongSums a, LongSums b) {
    uvec4 carry, low = uaddCarry(a.low, b.low, carry);
    return LongSums(a.high + b.high + carry, low);
}

LongSums whole_product(uvec4 a, uvec4 b) {
    LongSums result;
    umulExtended(a, b, result.high, result.low);
    return result;
}

LongSums unsigned_long(uvec4 low) { return LongSums(uvec4(0), low); }

// A sum as its sign, and its size moved left until the top bit is set.
struct Normalized {
    ivec4 sign, zeros;
    LongSums bits;
};

Normalized normalized(LongSums sums) {
    uvec4 negative = uvec4(ivec4(sums.high) >> 31);
    LongSums size = plus(LongSums(sums.high ^ negative, sums.low ^ negative), unsigned_long(negative & 1u));
    bvec4 large = bvec4(size.high);
    uvec4 high = mix(size.low, size.high, large), low = mix(uvec4(0), size.low, large);
    ivec4 zeros = 31 - findMSB(high | 1u);
    size = LongSums(high << zeros | low >> 1 >> 31 - zeros, low << zeros);
    return Normalized((ivec4(negative) | 1) * ivec4(size.high >> 31), zeros + 32 * ivec4(not(large)), size);
}

ivec4 times_float64(LongSums sums, uvec4 upper, uvec4 lower) {
    Normalized sum = normalized(sums);
    uvec4 leading = leading_bits(upper, lower), trailing = trailing_bits(lower);
    LongSums first = plus(whole_product(sum.bits.high, trailing), unsigned_long(whole_product(sum.bits.low, trailing).high));
    LongSums second = plus(whole_product(sum.bits.low, leading), unsigned_long(first.low));
    LongSums top = plus(plus(whole_product(sum.bits.high, leading), unsigned_long(first.high)), unsigned_long(second.high));
    return sum.sign * rounded_as_float64(top.high, top.low, sum.zeros - 32, upper);
}

vec4 nearest_float(LongSums sums) {
    Normalized sum = normalized(sums);
    uvec4 kept = sum.bits.high >> 1 | min(sum.bits.high & 1u | sum.bits.low, 1u);  // the last bit breaks ties
    precise vec4 value = vec4(sum.sign * ivec4(kept)) * intBitsToFloat((127 + 33 - sum.zeros) << 23);
    return value;
}

// (sum * multiplier + 2^(shift - 1)) >> shift, for a multiplier of 15 bits and a shift from 1 to 46.
ivec4 times_short_multiplier(LongSums sums, uvec4 multiplier, uvec4 shift) {
    const int REACH = 1 << 15, SATURATED = 1 << 20;  // the high word of 2^47; steps
    LongSums product = whole_product(sums.low, multiplier);
    ivec4 high = ivec4(product.high) + clamp(ivec4(sums.high), -REACH, REACH) * ivec4(multiplier);
    bvec4 far = greaterThan(shift, uvec4(32));
    ivec4 low = mix(ivec4(product.low), high, far), by = ivec4(shift - 1u & 31u);
    high = mix(high, high >> 31, far);
    ivec4 halves = ivec4(uvec4(low) >> by) | high << 1 << 31 - by;
    halves = mix(SATURATED * (high >> 31 | 1), clamp(halves, -SATURATED, SATURATED), equal(high >> by, halves >> 31));
    return (halves + 1) >> 1;
}

ivec4 requantize(LongSums sums, uvec4 first, uvec4 second, uint rounding) {
    if (rounding == ROUNDING_FLOAT64) return times_float64(sums, first, second);
    if (rounding == ROUNDING_FLOAT32) return times_float32(nearest_float(sums), uintBitsToFloat(first));
    return times_short_multiplier(sums, first, second);
}
