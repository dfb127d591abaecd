// Arithmetic for int64 and uint64, without the int64 feature.
#ifndef LONG_GLSL
#define LONG_GLSL

#include "nan.glsl"
#include "types.glsl"

// The low 64 bits are exact, which wrapping needs. `top` has the right sign, and is 0 or -1 only if
// exact, which saturating and comparing need. Drivers drop it where it is unused.
struct Long {
    ivec4 top;
    uvec4 high;
    uvec4 low;
};

Long small(uvec4 x) { return Long(ivec4(0), uvec4(0), x); }

// `high` is read only if the type has 64 bits.
Long long_of(uvec4 low, uvec4 high, uint type) {
    if (BYTES_OF(type) < 8u) high = IS_SIGNED(type) ? uvec4(ivec4(low) >> 31) : uvec4(0);
    return Long(IS_SIGNED(type) ? ivec4(high) >> 31 : ivec4(0), high, low);
}

// To loop over the lanes with no index, which would put them in memory: take the first, and move up.
uvec2 first_of(Long x) { return uvec2(x.low.x, x.high.x); }
Long rotated(Long x, uvec2 last) { return Long(x.top, uvec4(x.high.yzw, last.y), uvec4(x.low.yzw, last.x)); }

bvec4 is_negative(Long x) { return lessThan(x.top, ivec4(0)); }
bvec4 is_nonzero(Long x) { return bvec4(x.high | x.low); }

// Of the low 64 bits, read as unsigned.
bvec4 is_below(Long a, Long b) { return mix(lessThan(a.high, b.high), lessThan(a.low, b.low), equal(a.high, b.high)); }
bvec4 is_less(Long a, Long b) { return mix(lessThan(a.top, b.top), is_below(a, b), equal(a.top, b.top)); }

Long choose(bvec4 condition, Long a, Long b) {
    return Long(mix(b.top, a.top, condition), mix(b.high, a.high, condition), mix(b.low, a.low, condition));
}

Long sum(Long a, Long b) {
    Long total = Long(a.top + b.top, a.high + b.high, a.low + b.low);
    total.high += uvec4(lessThan(total.low, a.low));
    total.top += ivec4(is_below(total, a));
    return total;
}

Long difference(Long a, Long b) {
    uvec4 high = a.high - b.high - uvec4(lessThan(a.low, b.low));
    return Long(a.top - b.top - ivec4(is_below(a, b)), high, a.low - b.low);
}

Long negated_where(bvec4 condition, Long x) { return choose(condition, difference(small(uvec4(0)), x), x); }
Long magnitude(Long x) { return negated_where(is_negative(x), x); }

// The low 64 bits of the product. For magnitudes, `top` is 1 if there are more.
Long capped_product(Long a, Long b) {
    uvec4 carried, low, lost_a, lost_b, cross_a, cross_b;
    umulExtended(a.low, b.low, carried, low);
    umulExtended(a.high, b.low, lost_a, cross_a);
    umulExtended(a.low, b.high, lost_b, cross_b);
    uvec4 high = carried + cross_a + cross_b;
    uvec4 lost = uvec4(a.top | b.top) | min(a.high, b.high) | lost_a | lost_b;
    return Long(ivec4(either(bvec4(lost), lessThan(high, carried))), high, low);
}

// By counts below 64.
Long shifted_left(Long x, uvec4 count) {
    uvec4 n = count & 31u, low = x.low << n, high = x.high << n | x.low >> 1 >> (31u - n);
    bvec4 far = bvec4(count & 32u);
    return Long(x.top, mix(high, low, far), mix(low, uvec4(0), far));
}

Long shifted_right(Long x, uvec4 count) {
    uvec4 n = count & 31u, sign = uvec4(x.top);
    uvec4 high = x.high >> n | sign << 1 << (31u - n), low = x.low >> n | x.high << 1 << (31u - n);
    bvec4 far = bvec4(count & 32u);
    return Long(x.top, mix(high, sign, far), mix(low, high, far));
}

ivec4 bit_length(Long x) { return mix(findMSB(x.low) + 1, findMSB(x.high) + 33, bvec4(x.high)); }

// The quotient of two magnitudes, leaving the remainder in `rest`. Over 0, both are junk.
Long long_division(inout Long rest, Long by) {
    Long whole = small(uvec4(0));
    if (!any(bvec4(rest.high | by.high))) {
        whole.low = rest.low / max(by.low, 1u);
        rest.low -= whole.low * by.low;
        return whole;
    }
    ivec4 places = clamp(bit_length(rest) - bit_length(by), 0, 63);
    Long part = shifted_left(by, uvec4(places));
    for (; any(greaterThanEqual(places, ivec4(0))); places--) {
        bvec4 going = greaterThanEqual(places, ivec4(0)), fits = both(going, not(is_below(rest, part)));
        rest = choose(fits, difference(rest, part), rest);
        whole = shifted_left(whole, uvec4(going));
        whole.low |= uvec4(fits);
        part = shifted_right(part, uvec4(1));
    }
    return whole;
}

Long saturated(Long x, uint type) {
    uint bits = 8u * BYTES_OF(type) - uint(IS_SIGNED(type));
    Long highest = shifted_right(Long(ivec4(0), uvec4(~0u), uvec4(~0u)), uvec4(64u - bits));
    Long lowest = small(uvec4(0));
    if (IS_SIGNED(type)) lowest = Long(ivec4(-1), ~highest.high, ~highest.low);
    return choose(is_less(x, lowest), lowest, choose(is_less(highest, x), highest, x));
}

// Rounded once: the bits that are shifted out leave a trace in the last one kept.
vec4 to_float(Long x) {
    Long size = magnitude(x);
    uvec4 spare = uvec4(findMSB(size.high) + 1);
    uvec4 kept = shifted_right(size, spare).low | min(shifted_left(size, 32u - spare).low, 1u);
    precise vec4 value = to_float(kept, TYPE_UINT32) * uintBitsToFloat((127u + spare) << 23);
    return with_sign_of(value, intBitsToFloat(x.top));
}

// Towards zero, with 0 for NaN.
Long truncated(vec4 x) {
    uvec4 bits = magnitude_bits(x);
    ivec4 exponent = ivec4(bits >> 23) - 127;
    Long mantissa = Long(ivec4(0), bits << 8 | SIGN_BIT, uvec4(0));
    Long size = shifted_right(mantissa, uvec4(clamp(63 - exponent, 0, 63)));
    size.top = ivec4(greaterThan(exponent, ivec4(63)));
    return choose(either(lessThan(exponent, ivec4(0)), is_nan(x)), small(uvec4(0)), negated_where(has_sign(x), size));
}

#endif
