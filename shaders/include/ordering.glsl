// Keys for sorting and searching: unsigned numbers, of the element's width, that order as the
// elements do. The two zeros are equal, and so are all NaNs, above everything else.
#ifndef ORDERING_GLSL
#define ORDERING_GLSL

#include "elements.glsl"
#include "words.glsl"

// Ones in the bits that a key's low word, or its high word, has.
#define LOW_BITS(type) (BYTES_OF(type) >= 4u ? ~0u : BYTES_OF(type) == 2u ? 0xffffu : 0xffu)
#define HIGH_BITS(type) (BYTES_OF(type) == 8u ? ~0u : 0u)

bool is_nan_element(uvec2 element, uint type) {
    if (type == TYPE_FLOAT64) return (element.y << 1 | min(element.x, 1u)) > 0xffe00000u;
    uint infinity = type == TYPE_FLOAT16 ? 0x7c00u : type == TYPE_FLOAT32 ? 0x7f800000u : 0x7f80u;
    return IS_FLOAT(type) && (element.x & LOW_BITS(type) >> 1) > infinity;
}

uvec2 key_of(uvec2 element, uint type) {
    uint all = LOW_BITS(type), sign = all ^ all >> 1, magnitude = element.x & all >> 1;
    if (type == TYPE_FLOAT64) {
        uvec2 key = element.y >= sign ? difference(uvec2(0), element) : element | uvec2(0, sign);
        return is_nan_element(element, type) ? uvec2(all) : key;
    }
    if (BYTES_OF(type) == 8u) return element ^ uvec2(0, IS_SIGNED(type) ? sign : 0u);
    if (!IS_FLOAT(type)) return uvec2(element.x & all ^ (IS_SIGNED(type) ? sign : 0u), 0);
    uint key = (element.x & sign) != 0u ? sign - magnitude : sign + magnitude;
    return uvec2(is_nan_element(element, type) ? all : key, 0);
}

#endif
