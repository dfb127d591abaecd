// Numbers of about 32 bits as two floats, for where one rounding would cost many ulp later.
#ifndef SPLIT_GLSL
#define SPLIT_GLSL

#include "polynomial.glsl"

// A value as high + low, where high has 12 bits: so a product of two highs is exact.
struct Split {
    vec4 high;
    vec4 low;
};

Split split(vec4 x) {
    precise vec4 high = leading_bits(x), low = x - high;
    return Split(high, low);
}

Split product(Split a, Split b) {
    precise vec4 highs = a.high * b.high, high = leading_bits(highs);
    precise vec4 low = (highs - high) + mad(a.high, b.low, a.low * (b.high + b.low));
    return Split(high, low);
}

// Of two values that are not negative.
Split sum(Split a, Split b) {
    precise vec4 high = leading_bits(a.high + b.high);
    precise vec4 low = ((max(a.high, b.high) - high) + min(a.high, b.high)) + (a.low + b.low);
    return Split(high, low);
}

#endif
