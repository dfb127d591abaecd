// What a fold does with float64, which it holds as the two words of a Long. Each function loops over
// the lanes, as emulated arithmetic is too long to have four times at every place that merges.
#include "../double/double.glsl"

#define EACH_LANE(a, b, lane) \
    for (int i = 0; i < 4; i++) a = rotated(a, lane), b = rotated(b, uvec2(0))

Long to_doubles(Long x, uint type) {
    if (type == TYPE_FLOAT64) return x;
    for (int i = 0; i < 4; i++) x = rotated(x, bits_of(to_double(first_of(x), type)));
    return x;
}

Long from_doubles(Long x, uint type) {
    if (type == TYPE_FLOAT64) return x;
    for (int i = 0; i < 4; i++) x = rotated(x, from_double(double_of(first_of(x)), type));
    return x;
}

Long double_sums(Long a, Long b) {
    uvec4 high = a.high | b.high;
    bvec4 tiny = both(equal(high & TINY_MASK, uvec4(0)), bvec4(high << 1 | a.low | b.low));
    if (EMULATES_DOUBLES || MAY_FLUSH_DOUBLES && any(tiny)) {
        EACH_LANE(a, b, soft_add(first_of(a), first_of(b)));
    } else {
        [[unroll]] EACH_LANE(a, b, bits_of(double_of(first_of(a)) + double_of(first_of(b))));
    }
    return a;
}

// With an exponent of 0, unless it is zero, infinite or NaN.
uvec2 mantissa_bits(double x) {
    int exponent;
    return bits_of(is_finite(x) && !is_zero(x) ? with_sign_of(mantissa_of(x, exponent), x) : x);
}

Long double_mantissas(Long x) {
    for (int i = 0; i < 4; i++) x = rotated(x, mantissa_bits(double_of(first_of(x))));
    return x;
}

Long mantissa_products(Long a, Long b) {
    EACH_LANE(a, b, mantissa_bits(double_of(first_of(a)) * double_of(first_of(b))));
    return a;
}

Long double_means(Long sums, uvec4 count) {
    Long counts = small(count);
    EACH_LANE(sums, counts, bits_of(quotient(double_of(first_of(sums)), double(counts.low.x))));
    return sums;
}

// As in keys.glsl, in 64 bits.
Long to_double_keys(Long x, uint flip) {
    uvec4 sign = sign_words(x.high), nan = uvec4(greaterThan(x.high << 1 | min(x.low, 1u), uvec4(EXPONENT_FIELD << 1)));
    return Long(x.top, x.high ^ (sign | SIGN_BIT) ^ flip | -nan, x.low ^ sign ^ flip | -nan);
}

Long from_double_keys(Long keys, uint flip) {
    uvec4 sign = sign_words(~keys.high ^ flip);
    return Long(keys.top, keys.high ^ flip ^ (sign | SIGN_BIT), keys.low ^ flip ^ sign);
}
