// Reads the operands of an elementwise program, 16 bytes at a time where broadcasting allows.
#include "divide.glsl"
#include "step.glsl"
#include "vector.glsl"

layout(constant_id = 1) const uint QUADS = 1;  // groups of four elements per invocation
layout(constant_id = 2) const uint RANK = 1;   // after merging; axis 0 is the innermost
layout(constant_id = 7) const uint ACCESSES = 0;  // a bit for each in use, as with DOMAINS
#define BY(name) if ((ACCESSES & (1u << ACCESS_##name)) != 0u) if (access == ACCESS_##name)

// An operand's constant holds its Access, its Type and which axes it is not broadcast along.
#define DECLARE(n) \
    layout(constant_id = 8 + n) const uint OPERAND_##n = 0; \
    layout(binding = 1 + n) readonly restrict buffer Vectors##n { Vector vectors##n[]; }; \
    layout(binding = 1 + n) readonly restrict buffer Words##n { uint words##n[]; };

#if OPERANDS == 3
#define EACH_OPERAND(action) action(0) action(1) action(2)
#else
#define EACH_OPERAND(action) action(0) action(1) action(2) action(3) action(4) action(5) action(6)
#endif

EACH_OPERAND(DECLARE)

uvec4 vector_at(uint operand, uint index) {
#define VECTOR_OF(n) if (operand == n) return to_words(vectors##n[index]);
    EACH_OPERAND(VECTOR_OF)
    return uvec4(0);
}

uint word_at(uint operand, uint index) {
#define WORD_OF(n) if (operand == n) return words##n[index];
    EACH_OPERAND(WORD_OF)
    return 0u;
}

uvec4 gather(uint operand, uvec4 index, uint type) {
    uvec4 word = index / (4u / BYTES_OF(type));
    uvec4 loaded = uvec4(word_at(operand, word.x), word_at(operand, word.y),
                         word_at(operand, word.z), word_at(operand, word.w));
    return extend(loaded >> ((index * 8u * BYTES_OF(type)) & 31u), type);
}

// As gather, from the first vector alone: one load, as for a value per channel of an RGB image.
uvec4 pick(uint operand, uvec4 index, uint type) {
    uvec4 vector = vector_at(operand, 0u), bit = index * 8u * BYTES_OF(type);
    bvec4 odd = bvec4(bit & 32u);
    uvec4 lower = mix(vector.xxxx, vector.yyyy, odd), upper = mix(vector.zzzz, vector.wwww, odd);
    return extend(mix(lower, upper, bvec4(bit & 64u)) >> (bit & 31u), type);
}

// Where the output's elements come from in a dense operand that has only the given axes.
uvec4 source_index(uvec4 index, uint axes) {
    uvec4 offset = uvec4(0);
    uint stride = 1u;
    [[unroll]] for (uint axis = 0u; axis < RANK - 1u; axis++) {
        Divisor size = Divisor(words[2u * axis], words[2u * axis + 1u]);
        uvec4 coordinate = peel(index, size);
        if (bits_at(axes, axis, 1u) != 0u) {
            offset += coordinate * stride;
            stride *= size.value;
        }
    }
    return offset + index * stride * bits_at(axes, RANK - 1u, 1u);
}

// One quad of the elements that begin at `index`, a multiple of 16 bytes. Drivers merge the loads
// that quads share. Past the end, it repeats the vector that holds element `last`.
uvec4 quad_from(uint operand, uint index, uint last, uint quad, uint type) {
    uint per_vector = 16u / BYTES_OF(type), word = quad * BYTES_OF(type);
    uint vector = index / per_vector + word / 4u;
    uvec4 loaded = vector_at(operand, word < 4u ? vector : min(vector, last / per_vector));
    if (word % 4u >= 2u) loaded = loaded.zwzw;
    return unpack_lanes(word % 2u == 0u ? loaded : loaded.yyyy, type);
}

// The lanes of one quad of the invocation that starts at element `start` of the window.
uvec4 load(uint operand, uint code, uint start, uint quad) {
    uint access = bits_at(code, OPERAND_FIELD_ACCESS, 4u), axes = code >> OPERAND_FIELD_AXES;
    uint type = bits_at(code, OPERAND_FIELD_TYPE, 4u);
    uvec4 each = first + min(start + 4u * quad + uvec4(0, 1, 2, 3), count - 1u);
    BY(GATHER) return gather(operand, source_index(each, axes), type);
    BY(PICK) return pick(operand, source_index(each, axes), type);
    BY(REPEATED) {
        uint index = source_index(uvec4(first + start), axes).x;
        return uvec4(lane_of(word_at(operand, word_of(index, type)), index, type));
    }
    BY(RUN) return quad_from(operand, source_index(uvec4(first + start), axes).x, ~0u, quad, type);
    return quad_from(operand, start, count - 1u, quad, type);
}
