// 64-bit two's complement integers without the int64 feature.
#ifndef WIDE_GLSL
#define WIDE_GLSL

struct Wide {
    ivec4 high;
    uvec4 low;
};

Wide widened(uvec4 x, bool is_signed) { return Wide(is_signed ? ivec4(x) >> 31 : ivec4(0), x); }

bvec4 is_negative(Wide x) { return lessThan(x.high, ivec4(0)); }

Wide sum(Wide a, Wide b) {
    uvec4 low = a.low + b.low;
    return Wide(a.high + b.high + ivec4(lessThan(low, a.low)), low);
}

Wide difference(Wide a, Wide b) {
    return Wide(a.high - b.high - ivec4(lessThan(a.low, b.low)), a.low - b.low);
}

Wide choose(bvec4 condition, Wide if_true, Wide if_false) {
    return Wide(mix(if_false.high, if_true.high, condition), mix(if_false.low, if_true.low, condition));
}

Wide negated_where(bvec4 condition, Wide x) {
    return choose(condition, difference(Wide(ivec4(0), uvec4(0)), x), x);
}

Wide magnitude(Wide x) { return negated_where(is_negative(x), x); }

// The low 64 bits of the product.
Wide product(Wide a, Wide b) {
    uvec4 high, low;
    umulExtended(a.low, b.low, high, low);
    return Wide(ivec4(high) + a.high * ivec4(b.low) + b.high * ivec4(a.low), low);
}

#endif
