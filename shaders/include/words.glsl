// One unsigned 64-bit integer as two words, the low one first. Nothing here branches.
#ifndef WORDS_GLSL
#define WORDS_GLSL

// `?:` would branch, unless both sides were plain names.
uvec2 choose(bool condition, uvec2 a, uvec2 b) { return mix(b, a, bvec2(condition)); }

bool is_below(uvec2 a, uvec2 b) { return mix(a.y < b.y, a.x < b.x, a.y == b.y); }

uvec2 sum(uvec2 a, uvec2 b) {
    uint carry, low = uaddCarry(a.x, b.x, carry);
    return uvec2(low, a.y + b.y + carry);
}

uvec2 difference(uvec2 a, uvec2 b) {
    uint borrow, low = usubBorrow(a.x, b.x, borrow);
    return uvec2(low, a.y - b.y - borrow);
}

uvec2 sign_extended(int x) { return uvec2(x, x >> 31); }

uvec2 whole_product(uint a, uint b) {
    uvec2 product;
    umulExtended(a, b, product.y, product.x);
    return product;
}

// The low 64 bits of the product.
uvec2 wrapped_product(uvec2 a, uvec2 b) { return whole_product(a.x, b.x) + uvec2(0, a.x * b.y + a.y * b.x); }

// By counts below 64.
uvec2 shifted_left(uvec2 x, int count) {
    int n = count & 31;
    uint low = x.x << n;
    return choose(count < 32, uvec2(low, x.y << n | x.x >> 1 >> 31 - n), uvec2(0, low));
}

uvec2 shifted_right(uvec2 x, int count) {
    int n = count & 31;
    uint high = x.y >> n;
    return choose(count < 32, uvec2(x.x >> n | x.y << 1 << 31 - n, high), uvec2(high, 0));
}

// The place of the leading bit, or -1.
int leading_place(uvec2 x) { return findMSB(mix(x.x, x.y, x.y != 0u)) + mix(0, 32, x.y != 0u); }

#endif
