// Division of numbers below 2^31 by a multiplier that the host computed: see divisor().
#ifndef DIVIDE_GLSL
#define DIVIDE_GLSL

struct Divisor {
    uint value;
    uint multiplier;
};

uint divide(uint n, Divisor by) {
    uint high, low;
    umulExtended(n, by.multiplier, high, low);
    return (high + n) >> (findMSB(by.value - 1u) + 1);
}

uvec4 divide(uvec4 n, Divisor by) {
    uvec4 high, low;
    umulExtended(n, uvec4(by.multiplier), high, low);
    return (high + n) >> (findMSB(by.value - 1u) + 1);
}

// Returns n modulo the divisor, and leaves the quotient in n.
uint peel(inout uint n, Divisor by) {
    uint whole = n;
    n = divide(whole, by);
    return whole - n * by.value;
}

uvec4 peel(inout uvec4 n, Divisor by) {
    uvec4 whole = n;
    n = divide(whole, by);
    return whole - n * by.value;
}

#endif
