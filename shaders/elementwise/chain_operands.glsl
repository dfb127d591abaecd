// Reads the operands of a chain, 16 bytes at a time where their layout allows.
#include "divide.glsl"
#include "step.glsl"
#include "unaligned.glsl"
#include "vector.glsl"

layout(constant_id = 50) const uint CHAIN_RANK = 1;  // after merging; axis 0 is the innermost
layout(constant_id = 51) const uint READS = 0;       // a bit for each in use, as with DOMAINS
layout(constant_id = 52) const bool WHOLE_VECTORS = false;  // an invocation's quads fill them
#define BY(name) if ((READS & (1u << READ_##name)) != 0u) if (read == READ_##name)

#ifdef HIGH_WORDS
#define OperandPair Pair
#define from_operand_pair from_pair
#else
#define OperandPair uvec2
#define from_operand_pair uvec2
#endif

// An operand's constant holds the fields of OperandField.
#define TYPE_OF(code) bits_at(code, OPERAND_FIELD_TYPE, 8u)
#define DECLARE_OPERAND(n) \
    layout(constant_id = 53 + n) const uint OPERAND_##n = 0; \
    layout(binding = FIRST_OPERAND + n) readonly buffer Vectors##n { Vector vectors##n[]; }; \
    layout(binding = FIRST_OPERAND + n) readonly buffer Pairs##n { OperandPair pairs##n[]; }; \
    layout(binding = FIRST_OPERAND + n) readonly buffer Words##n { uint words##n[]; };

#if defined(EACH_OPERAND)  // by vk.elementwise
#elif OPERANDS == 3
#define EACH_OPERAND(action) action(0) action(1) action(2)
#elif OPERANDS == 4
#define EACH_OPERAND(action) action(0) action(1) action(2) action(3)
#elif OPERANDS == 7
#define EACH_OPERAND(action) action(0) action(1) action(2) action(3) action(4) action(5) action(6)
#else
#define EACH_OPERAND(action) \
    action(0) action(1) action(2) action(3) action(4) action(5) action(6) action(7) action(8) action(9)
#endif

EACH_OPERAND(DECLARE_OPERAND)

// One of the quads that an invocation covers.
struct Elements {
    uvec4 each;  // their indices in the whole output
    uint start;  // that of the invocation's first
    uint bound_start, bound_last;  // the same and the last of all, in a contiguous operand's binding
    uint quad;
};

uvec4 operand_vector(uint operand, uint index) {
#define VECTOR_OF(n) if (OPERAND_##n != 0u) if (operand == n) return to_words(vectors##n[index]);
    EACH_OPERAND(VECTOR_OF)
    return uvec4(0);
}

uvec2 operand_pair(uint operand, uint index) {
#define PAIR_OF(n) if (OPERAND_##n != 0u) if (operand == n) return from_operand_pair(pairs##n[index]);
    EACH_OPERAND(PAIR_OF)
    return uvec2(0);
}

uint operand_word(uint operand, uint index) {
#define WORD_OF(n) if (OPERAND_##n != 0u) if (operand == n) return words##n[index];
    EACH_OPERAND(WORD_OF)
    return 0u;
}

uvec4 gather(uint operand, uvec4 index, uint type) {
    uvec4 word = index / (4u / BYTES_OF(type));
    uvec4 loaded = uvec4(operand_word(operand, word.x), operand_word(operand, word.y),
                         operand_word(operand, word.z), operand_word(operand, word.w));
    return extend(loaded >> ((index * 8u * BYTES_OF(type)) & 31u), type);
}

// As gather, from the first vector alone: one load, as for a float per channel of an RGB image.
uvec4 pick(uint operand, uvec4 index, uint type) {
    uvec4 vector = operand_vector(operand, 0u), bit = index * 8u * BYTES_OF(type);
    bvec4 odd = bvec4(bit & 32u);
    uvec4 lower = mix(vector.xxxx, vector.yyyy, odd), upper = mix(vector.zzzz, vector.wwww, odd);
    return extend(mix(lower, upper, bvec4(bit & 64u)) >> (bit & 31u), type);
}

// The parameters start with one for each axis but the outermost.
Divisor axis_size(uint axis) { return Divisor(chain_words[2u * axis], chain_words[2u * axis + 1u]); }

// Four bytes of an operand that has only the innermost axis, going round to its start if need be.
uvec4 cycle(uint operand, uint index, uint type) {
    Divisor size = axis_size(0u);
    uint at = peel(index, size), next = min(at / 4u + 1u, (size.value - 1u) / 4u);
    uint tail = shifted(operand_word(operand, at / 4u), operand_word(operand, next), at % 4u);
    uint kept = ~0u >> 32u - 8u * min(size.value - at, 4u);
    uint head = operand_word(operand, 0u) << 8u * min(size.value - at, 3u);
    return unpack_lanes(uvec4(tail & kept | head & ~kept), type);
}

// Where the output's elements come from in a dense operand that has only the given axes.
uvec4 dense_index(uvec4 index, uint axes) {
    uvec4 offset = uvec4(0);
    uint stride = 1u;
    [[unroll]] for (uint axis = 0u; axis < CHAIN_RANK - 1u; axis++) {
        uvec4 coordinate = peel(index, axis_size(axis));
        if (bits_at(axes, axis, 1u) != 0u) {
            offset += coordinate * stride;
            stride *= axis_size(axis).value;
        }
    }
    return offset + index * stride * bits_at(axes, CHAIN_RANK - 1u, 1u);
}

// The same in a view, whose parameters start at `word`: the offset, then for each axis a stride and,
// if it is one of `padded`, the border before it and the extent. `inside` is false in a border.
uvec4 view_index(uvec4 index, uint word, uint padded, inout bvec4 inside) {
    uvec4 offset = uvec4(chain_words[word++]);
    [[unroll]] for (uint axis = 0u; axis < CHAIN_RANK; axis++) {
        uvec4 coordinate = axis + 1u < CHAIN_RANK ? peel(index, axis_size(axis)) : index;
        uint stride = chain_words[word++];
        if (bits_at(padded, axis, 1u) != 0u) {
            coordinate -= chain_words[word++];
            inside = mix(bvec4(false), inside, lessThan(coordinate, uvec4(chain_words[word++])));
        }
        offset += coordinate * stride;
    }
    return mix(uvec4(0), offset, inside);
}

// One quad of the elements that begin at `index`, which is aligned. Drivers merge the loads that
// quads share. Past the end, it repeats the vector that holds element `last`.
uvec4 quad_from(uint operand, uint index, uint last, uint quad, uint type) {
    if (!WHOLE_VECTORS && BYTES_OF(type) == 1u) return unpack_lanes(uvec4(operand_word(operand, index / 4u)), type);
    if (!WHOLE_VECTORS && BYTES_OF(type) == 2u) return unpack_lanes(operand_pair(operand, index / 4u).xyxy, type);
    uint per_vector = 16u / BYTES_OF(type), word = quad * BYTES_OF(type);
    uint vector = index / per_vector + word / 4u;
    uvec4 loaded = operand_vector(operand, word < 4u ? vector : min(vector, last / per_vector));
    if (word % 4u >= 2u) loaded = loaded.zwzw;
    return unpack_lanes(word % 2u == 0u ? loaded : loaded.yyyy, type);
}

uvec4 operand_lanes(uint operand, uint code, Elements at) {
    uint read = bits_at(code, OPERAND_FIELD_READ, 4u), type = TYPE_OF(code);
    uint axes = bits_at(code, OPERAND_FIELD_AXES, 10u), view = code >> OPERAND_FIELD_VIEW;
    BY(CONTIGUOUS) return quad_from(operand, at.bound_start, at.bound_last, at.quad, type);
    BY(CYCLE) return cycle(operand, at.start + 4u * at.quad, type);
    bvec4 inside = bvec4(true);
    uvec4 index = read == READ_GATHER || read == READ_PICK ? at.each : uvec4(at.start), lanes;
    index = view == 0u ? dense_index(index, axes) : view_index(index, view, axes, inside);
    BY(GATHER) lanes = gather(operand, index, type);
    BY(PICK) lanes = pick(operand, index, type);
    BY(STEPPED) lanes = gather(operand, index + (4u * at.quad + uvec4(0, 1, 2, 3)) * chain_words[view + 1u] * uvec4(inside), type);
    BY(REPEATED) lanes = uvec4(lane_of(operand_word(operand, word_of(index.x, type)), index.x, type));
    BY(RUN) lanes = quad_from(operand, index.x, ~0u, at.quad, type);
    return view != 0u && axes != 0u ? mix(uvec4(chain_words[view - 1u]), lanes, inside) : lanes;
}

#ifdef HIGH_WORDS
// The low words of a 64-bit operand.
uvec4 long_lanes(uint operand, uint code, Elements at, out uvec4 high) {
    uint read = bits_at(code, OPERAND_FIELD_READ, 4u);
    uint axes = bits_at(code, OPERAND_FIELD_AXES, 10u), view = code >> OPERAND_FIELD_VIEW;
    bvec4 inside = bvec4(true);
    uvec4 index = read == READ_GATHER ? at.each : uvec4(at.start), front, back;
    index = view == 0u ? dense_index(index, axes) : view_index(index, view, axes, inside);
    BY(STEPPED) index += (4u * at.quad + uvec4(0, 1, 2, 3)) * chain_words[view + 1u] * uvec4(inside);
    if (read == READ_CONTIGUOUS || read == READ_RUN) {
        uint vector = (read == READ_RUN ? index.x : at.bound_start) / 2u + 2u * at.quad;
        uint last = (read == READ_RUN ? ~0u : at.bound_last) / 2u;
        front = operand_vector(operand, min(vector, last));
        back = operand_vector(operand, min(vector + 1u, last));
    } else if (read == READ_REPEATED) {
        front = back = operand_pair(operand, index.x).xyxy;
    } else {
        front = uvec4(operand_pair(operand, index.x), operand_pair(operand, index.y));
        back = uvec4(operand_pair(operand, index.z), operand_pair(operand, index.w));
    }
    uvec4 low = uvec4(front.xz, back.xz);
    high = uvec4(front.yw, back.yw);
    if (view == 0u || axes == 0u) return low;
    high = mix(uvec4(chain_words[view - 2u]), high, inside);
    return mix(uvec4(chain_words[view - 1u]), low, inside);
}
#endif
