// IEEE 754 arithmetic on the bits of doubles, in 32-bit integers. It rounds to nearest even.
// It does not branch: SwiftShader takes minutes to build a few hundred branches.
#ifndef IEEE_GLSL
#define IEEE_GLSL

#include "nan.glsl"
#include "words.glsl"

// The first three are high words.
const uint EXPONENT_FIELD = 0x7ff00000u, LEAST_NORMAL = 0x00100000u, HIGH_OF_ONE = 0x3ff00000u;
const uvec2 QUIET_NAN = uvec2(0, 0x7ff80000u);

uvec2 soft_abs(uvec2 x) { return uvec2(x.x, x.y & ~SIGN_BIT); }
bool soft_is_nan(uvec2 x) { return (x.y & ~SIGN_BIT | min(x.x, 1u)) > EXPONENT_FIELD; }
bool soft_is_finite(uvec2 x) { return (x.y & EXPONENT_FIELD) != EXPONENT_FIELD; }
bool soft_is_infinite(uvec2 x) { return soft_abs(x) == uvec2(0, EXPONENT_FIELD); }
bool soft_is_zero(uvec2 x) { return (x.x | x.y << 1) == 0u; }

// An unsigned number that orders as a double that is not NaN does. The two zeros tie.
uvec2 soft_rank(uvec2 x) {
    return choose(x.y >= SIGN_BIT, difference(uvec2(0), x), uvec2(x.x, x.y | SIGN_BIT));
}

// A finite magnitude as mantissa * 2^(exponent - 1075). A normal one's leading bit is at 52.
struct Parts {
    uvec2 mantissa;
    int exponent;
};

Parts parts_of(uvec2 x) {
    uint field = max(x.y & EXPONENT_FIELD, LEAST_NORMAL);
    return Parts(uvec2(x.x, (x.y & ~SIGN_BIT) - (field - LEAST_NORMAL)), int(field >> 20));
}

Parts normal_parts_of(uvec2 x) {
    Parts parts = parts_of(x);
    int shift = 52 - leading_place(parts.mantissa);
    return Parts(shifted_left(parts.mantissa, shift), parts.exponent - shift);
}

// The bits that are shifted out leave a trace in the last one kept. x must be below 2^63.
uvec2 sticky_shift(uvec2 x, int count) {
    int n = min(count, 63);
    uvec2 kept = shifted_right(x, n);
    return uvec2(kept.x | uint(shifted_left(kept, n) != x), kept.y);
}

// The double nearest to mantissa * 2^(exponent - 1085), where the mantissa's leading bit is at 62.
uvec2 soft_packed(uint sign, uvec2 mantissa, int exponent) {
    mantissa = sticky_shift(mantissa, max(1 - exponent, 0));
    uvec2 bits = shifted_right(sum(mantissa, uvec2(0x1ffu + (mantissa.x >> 10 & 1u), 0)), 10);
    bits.y += uint(max(exponent, 1) - 1) << 20;
    return choose(exponent > 2046, uvec2(0, EXPONENT_FIELD), bits) | uvec2(0, sign);
}

// The same for any mantissa below 2^63.
uvec2 soft_normalized(uint sign, uvec2 mantissa, int exponent) {
    int shift = 62 - leading_place(mantissa);
    uvec2 bits = soft_packed(sign, shifted_left(mantissa, shift), exponent - shift);
    return choose(mantissa == uvec2(0), uvec2(0, sign), bits);
}

uvec2 soft_ldexp(uvec2 x, int exponent) {
    Parts parts = parts_of(x);
    uvec2 scaled = soft_normalized(x.y & SIGN_BIT, parts.mantissa, parts.exponent + 10 + clamp(exponent, -4096, 4096));
    return choose(soft_is_finite(x), scaled, x);
}

uvec2 soft_add(uvec2 a, uvec2 b) {
    bool swaps = is_below(soft_abs(a), soft_abs(b)), opposed = (a.y ^ b.y) >= SIGN_BIT;
    uvec2 larger = choose(swaps, b, a), smaller = choose(swaps, a, b);
    Parts x = parts_of(larger), y = parts_of(smaller);
    uvec2 first = shifted_left(x.mantissa, 9), second = sticky_shift(shifted_left(y.mantissa, 9), x.exponent - y.exponent);
    uvec2 total = choose(opposed, difference(first, second), sum(first, second));
    bool cancels = all(bvec2(opposed, first == second));
    uvec2 finite = soft_normalized(mix(larger.y & SIGN_BIT, 0u, cancels), total, x.exponent + 1);
    return choose(soft_is_finite(larger), finite, choose(cancels, QUIET_NAN, larger));
}

// A product or a quotient of a and b, unless they make it infinite, zero or both.
uvec2 or_limit(uvec2 usual, bool huge, bool tiny, uvec2 a, uvec2 b) {
    uvec2 limit = uvec2(0, (a.y ^ b.y) & SIGN_BIT | mix(0u, EXPONENT_FIELD, huge));
    return choose(any(bvec3(huge && tiny, soft_is_nan(a), soft_is_nan(b))), QUIET_NAN, choose(huge || tiny, limit, usual));
}

uvec2 soft_multiply(uvec2 a, uvec2 b) {
    uint sign = (a.y ^ b.y) & SIGN_BIT;
    Parts x = normal_parts_of(a), y = normal_parts_of(b);
    uvec2 lowest = whole_product(x.mantissa.x, y.mantissa.x);
    uvec2 crossed = sum(whole_product(x.mantissa.x, y.mantissa.y), whole_product(x.mantissa.y, y.mantissa.x));
    uvec2 middle = sum(crossed, uvec2(lowest.y, 0));
    uvec2 top = sum(whole_product(x.mantissa.y, y.mantissa.y), uvec2(middle.y, 0));
    int carry = int(top.y >> 9), shift = 22 - carry;  // the product's leading bit is at 104 or 105
    uint tail = middle.x >> 32 - shift | min(middle.x << shift | lowest.x, 1u);
    uvec2 product = soft_packed(sign, shifted_left(top, shift) | uvec2(tail, 0), x.exponent + y.exponent - 1023 + carry);
    bvec2 zero = bvec2(soft_is_zero(a), soft_is_zero(b)), finite = bvec2(soft_is_finite(a), soft_is_finite(b));
    return or_limit(product, !all(finite), any(zero), a, b);
}

// Long division and square roots take up to 18 bits at a time. A float32 estimates each digit, which
// may be negative. The remainder is exact and small, though the terms that make it wrap around.
const int DIGIT_BITS = 18;

float estimate_of(uvec2 rest, int dropped) { return float(int(shifted_right(rest, dropped).x)); }

// Moves a remainder `bits` places on, and returns the digit. Both are at most the divisor in size.
int next_digit(inout uvec2 rest, uvec2 divisor, int bits) {
    float inverse = 1.0 / max(estimate_of(divisor, 24), 1.0);
    int digit = int(roundEven(estimate_of(rest, 24) * inverse * float(1 << bits)));
    rest = difference(shifted_left(rest, bits), wrapped_product(sign_extended(digit), divisor));
    return digit;
}

// The 55 bits of a quotient or a root, which is less than a unit off in the direction of `rest`.
uvec2 with_remainder(uvec2 digits, uvec2 rest) {
    return shifted_left(sum(digits, sign_extended(int(rest.y) >> 31)), 8) | uvec2(rest != uvec2(0), 0);
}

uvec2 soft_divide(uvec2 a, uvec2 b) {
    uint sign = (a.y ^ b.y) & SIGN_BIT;
    Parts x = normal_parts_of(a), y = normal_parts_of(b);
    y.mantissa.y |= LEAST_NORMAL;  // for a zero, whose digits would be out of range
    int smaller = int(is_below(x.mantissa, y.mantissa));
    uvec2 rest = shifted_left(x.mantissa, smaller), digits = uvec2(0);
#define TAKE_DIGIT digits = sum(shifted_left(digits, DIGIT_BITS), sign_extended(next_digit(rest, y.mantissa, DIGIT_BITS)));
    TAKE_DIGIT TAKE_DIGIT TAKE_DIGIT
    uvec2 quotient = soft_packed(sign, with_remainder(digits, rest), x.exponent - y.exponent - smaller + 1023);
    return or_limit(quotient, any(bvec2(!soft_is_finite(a), soft_is_zero(b))), any(bvec2(!soft_is_finite(b), soft_is_zero(a))), a, b);
}

uvec2 soft_sqrt(uvec2 x) {
    Parts parts = normal_parts_of(x);
    uvec2 square = shifted_left(parts.mantissa | uvec2(0, LEAST_NORMAL), ~parts.exponent & 1);
    float inverse = inversesqrt(estimate_of(square, 24));  // of the root's first 15 bits
    uvec2 root = uvec2(int(roundEven(estimate_of(square, 24) * inverse * 16.0)) << DIGIT_BITS - 10, 0);
    uvec2 rest = difference(square, wrapped_product(root, root));
    root = sum(shifted_left(root, 10), sign_extended(int(roundEven(estimate_of(rest, 10) * inverse * 128.0))));
    rest = difference(shifted_left(square, 20), wrapped_product(root, root));
    root = sum(shifted_left(root, DIGIT_BITS), sign_extended(int(roundEven(estimate_of(rest, 10) * inverse * 32.0))));
    rest = difference(shifted_left(square, 56), wrapped_product(root, root));
    uvec2 result = soft_packed(0u, with_remainder(root, rest), parts.exponent + 1023 >> 1);
    return choose(soft_is_zero(x), x, choose(x.y >= SIGN_BIT, QUIET_NAN, choose(soft_is_finite(x), result, x)));
}

// C's fmod, which is exact: the remainder with a's sign.
uvec2 soft_fmod(uvec2 a, uvec2 b) {
    Parts x = normal_parts_of(a), y = normal_parts_of(b);
    y.mantissa.y |= LEAST_NORMAL;
    uvec2 rest = x.mantissa;
    int places = max(x.exponent - y.exponent, 0);
    do {
        next_digit(rest, y.mantissa, min(places, DIGIT_BITS));
        places -= DIGIT_BITS;
    } while (places > 0);
    uvec2 usual = soft_normalized(a.y & SIGN_BIT, choose(rest.y >= SIGN_BIT, sum(rest, y.mantissa), rest), y.exponent + 10);
    bool undefined = any(bvec3(!soft_is_finite(a), soft_is_nan(b), soft_is_zero(b)));
    return choose(undefined, QUIET_NAN, choose(is_below(soft_abs(a), soft_abs(b)), a, usual));
}

#endif
