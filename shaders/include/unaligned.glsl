// Bytes that start anywhere, from loads of aligned words or vectors.
#ifndef UNALIGNED_GLSL
#define UNALIGNED_GLSL

// The word that starts `bytes` (0 to 3) into `low` and goes on into `high`. It takes two shifts,
// as one by 32 is undefined.
uint shifted(uint low, uint high, uint bytes) {
    return low >> (8u * bytes) | high << 1u << (31u - 8u * bytes);
}

uvec4 shifted(uvec4 low, uint high, uint bytes) {
    return low >> (8u * bytes) | uvec4(low.yzw, high) << 1u << (31u - 8u * bytes);
}

// The vector that starts `bytes` (0 to 15) into `low` and goes on into `high`. A constant
// `alignment` that divides `bytes` spares the steps below it.
uvec4 realigned(uvec4 low, uvec4 high, uint bytes, uint alignment) {
    bvec4 pair = bvec4((bytes & 8u) != 0u), word = bvec4(alignment < 8u && (bytes & 4u) != 0u);
    low = mix(low, uvec4(low.zw, high.xy), pair);
    high = mix(high, high.zwzw, pair);
    low = mix(low, uvec4(low.yzw, high.x), word);
    return alignment < 4u ? shifted(low, mix(high.x, high.y, word.x), bytes % 4u) : low;
}

// Ones in the bytes of a vector from `first` on, which may be 0 to 16 or beyond.
uvec4 bytes_from(uint first, uint alignment) {
    if (alignment >= 4u) return mix(uvec4(0), uvec4(~0u), lessThanEqual(uvec4(first), uvec4(0, 4, 8, 12)));
    ivec4 half_bits = clamp(int(4u * first) - ivec4(0, 16, 32, 48), 0, 16);
    return uvec4(~0u) << half_bits << half_bits;
}

#endif
