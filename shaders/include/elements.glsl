// Single elements at any index of a buffer of words. An element travels as a uvec2: its lane, and
// the high word of a 64-bit one. These are macros, as GLSL cannot pass a buffer.
#ifndef ELEMENTS_GLSL
#define ELEMENTS_GLSL

#include "types.glsl"

#define load_element(words, index, type)                                            \
    (BYTES_OF(type) == 8u ? uvec2(words[2u * (index)], words[2u * (index) + 1u])    \
                          : uvec2(lane_of(words[(index) >> (2u - BYTES_OF(type) / 2u)], index, type), 0))

// Other invocations may store the rest of a narrow element's word, so that takes atomics.
#define store_element(words, index, element, type) {                                \
    uint at_ = (index) * BYTES_OF(type);                                            \
    uvec2 stored_ = element;                                                        \
    if (BYTES_OF(type) < 4u) {                                                      \
        uint mask_ = (BYTES_OF(type) == 1u ? 0xffu : 0xffffu) << (8u * at_ & 31u);  \
        atomicAnd(words[at_ / 4u], ~mask_);                                         \
        atomicOr(words[at_ / 4u], stored_.x << (8u * at_ & 31u) & mask_);           \
    } else {                                                                        \
        words[at_ / 4u] = stored_.x;                                                \
        if (BYTES_OF(type) == 8u) words[at_ / 4u + 1u] = stored_.y;                 \
    }                                                                               \
}

#endif
