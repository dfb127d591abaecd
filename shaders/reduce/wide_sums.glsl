// 64-bit integers as a low and a high word.
#ifndef WIDE_SUMS_GLSL
#define WIDE_SUMS_GLSL

uvec4 sign_words(uvec4 words) { return uvec4(ivec4(words) >> 31); }

// The signed value, below 2^62 in size, shifted right by as little as lets it fit 32 bits.
ivec4 narrowed(uvec4 low, uvec4 high, out ivec4 shift) {
    uvec4 sign = sign_words(high);
    shift = mix(findMSB(high ^ sign) + 2, ivec4((low ^ sign) >> 31), equal(high, sign));
    return ivec4((low >> shift) | (high << 1 << (31 - shift)));
}

// Unsigned divisions by less than 2^31, whose quotient is below 2^16.
uvec4 short_quotient(uvec4 value, uvec4 by) {
    ivec4 near = ivec4(vec4(value) / vec4(max(by, 1u)) + 0.5);  // right, or one too many
    return uvec4(near + (ivec4(value - uvec4(near) * by) >> 31));
}

uvec4 short_quotient(uvec4 low, uvec4 high, uvec4 by) {
    uvec4 rest = (high << 16) | (low >> 16), whole = uvec4(0);
    for (int bit = 15; bit >= 0; bit--) {
        rest = (rest << 1) | ((low >> bit) & 1u);
        uvec4 fits = uvec4(greaterThanEqual(rest, by));
        rest -= by * fits;
        whole |= fits << bit;
    }
    return whole;
}

#endif
