// The shader of vk.elementwise: the loads of elementwise/map.comp around the user's vkops_body.
// Python defines OUTPUTS, and the lists EACH_OPERAND of numbers, and EACH_INPUT and EACH_OUTPUT of
// numbers with GLSL types. It then renames all else, so that nothing clashes with the user's names.
#extension GL_EXT_control_flow_attributes : require
#if defined(LONGS) || defined(HIGH_WORDS)
#extension GL_EXT_shader_explicit_arithmetic_types : require
#endif
#include "grid.glsl"
#include "elementwise_codes.glsl"
#include "vector.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint QUADS = 1;
layout(constant_id = 2) const bool RAGGED = false;  // whether the last invocation has spare lanes

layout(push_constant) uniform Push { uint count, first, chain_words[ROOM_PUSHED_WORDS]; };

#define FIRST_OPERAND OUTPUTS
#include "chain_operands.glsl"
#ifdef DOUBLES
#include "logarithms.glsl"  // those of shaders/double/
#include "trigonometry.glsl"
#endif

#define QUAD_float vec4
#define QUAD_int ivec4
#define QUAD_uint uvec4
#define QUAD_bool bvec4
#define QUAD_int64_t i64vec4
#define QUAD_uint64_t u64vec4
#define QUAD_double double[4]

#define LOAD_float(n, code) to_float(operand_lanes(n, code, at), TYPE_OF(code))
#define LOAD_int(n, code) ivec4(operand_lanes(n, code, at))
#define LOAD_uint(n, code) operand_lanes(n, code, at)
#define LOAD_bool(n, code) bvec4(operand_lanes(n, code, at))
#define LOAD_int64_t(n, code) i64vec4(load_longs(n, code, at))
#define LOAD_uint64_t(n, code) load_longs(n, code, at)
#define LOAD_double(n, code) load_doubles(n, code, at).lanes

#ifdef DOUBLES
struct Doubles { double lanes[4]; };  // only scalars are emulated

Doubles load_doubles(uint operand, uint code, Elements at) {
    uvec4 low, high = uvec4(0);
    if (BYTES_OF(TYPE_OF(code)) == 8u) low = long_lanes(operand, code, at, high);
    else low = operand_lanes(operand, code, at);
#define LANE(i) to_double(uvec2(low[i], high[i]), TYPE_OF(code))
    return Doubles(double[](LANE(0), LANE(1), LANE(2), LANE(3)));
}

uvec4 vector_of(double quads[4][4], uint n, uint type) {
    return uvec4(bits_of(quads[n / 2u][n % 2u * 2u]), bits_of(quads[n / 2u][n % 2u * 2u + 1u]));
}
#endif

#ifdef HIGH_WORDS
u64vec4 load_longs(uint operand, uint code, Elements at) {
    uvec4 low, high = uvec4(0);
    if (BYTES_OF(TYPE_OF(code)) == 8u) low = long_lanes(operand, code, at, high);
    else low = operand_lanes(operand, code, at);
    if (BYTES_OF(TYPE_OF(code)) < 8u && IS_SIGNED(TYPE_OF(code))) high = uvec4(ivec4(low) >> 31);
    return u64vec4(high) << 32 | u64vec4(low);
}

// Two elements of a quad, as a vector.
uvec4 long_pair(u64vec4 quad, uint pair) {
    u64vec2 two = pair == 0u ? quad.xy : quad.zw;
    return uvec4(unpack32(two.x), unpack32(two.y));
}

uvec4 vector_of(u64vec4 quads[4], uint n, uint type) { return long_pair(quads[n / 2u], n % 2u); }
uvec4 vector_of(i64vec4 quads[4], uint n, uint type) { return long_pair(u64vec4(quads[n / 2u]), n % 2u); }
#endif

// The nth vector that an invocation's quads make as `type`.
uvec4 vector_of(uvec4 quads[4], uint n, uint type) {
    if (BYTES_OF(type) == 4u) return quads[n % 4u];
    if (BYTES_OF(type) == 2u) return uvec4(pack_shorts(quads[2u * n % 4u]), pack_shorts(quads[(2u * n + 1u) % 4u]));
    return uvec4(pack_bytes(quads[0]), pack_bytes(quads[1]), pack_bytes(quads[2]), pack_bytes(quads[3]));
}

#define VECTOR_BY(from, lanes) uvec4 vector_of(from quads[4], uint n, uint type) { \
    return vector_of(uvec4[](lanes(quads[0]), lanes(quads[1]), lanes(quads[2]), lanes(quads[3])), n, type); \
}
#define NARROWED(quad) from_float(quad, type)
VECTOR_BY(vec4, NARROWED)
VECTOR_BY(ivec4, uvec4)
VECTOR_BY(bvec4, uvec4)

#define DECLARE_OUTPUT(n, kind) \
    layout(constant_id = 3 + n) const uint OUTPUT_##n = 0; \
    layout(binding = n) writeonly buffer Output##n { Vector output##n[]; }; \
    QUAD_##kind vkops_results##n[4]; \
    void store##n(uint start, uint at) { \
        const uint PER_VECTOR = 16u / BYTES_OF(OUTPUT_##n); \
        if (at > 0u && start + at * PER_VECTOR >= count) return; \
        output##n[start / PER_VECTOR + at] = to_vector(vector_of(vkops_results##n, at, OUTPUT_##n)); \
    }
EACH_OUTPUT(DECLARE_OUTPUT)

#define TAKES(n, kind) kind,
#define GIVES(n, kind) inout kind,
void vkops_body(EACH_INPUT(TAKES) EACH_OUTPUT(GIVES) uint);

// The body never sees the junk past a tensor's end, on which its loops might not end.
#define LOAD(n, kind) QUAD_##kind input##n = LOAD_##kind(n, OPERAND_##n);
#define CLEAR(n, kind) kind result##n = kind(0);
#define INPUT(n, kind) input##n[lane],
#define RESULT(n, kind) result##n,
#define KEEP(n, kind) vkops_results##n[quad][lane] = result##n;
#define RUN_LANE(number) if (!RAGGED || start + 4u * quad + number < count) { \
    const uint lane = number; \
    EACH_OUTPUT(CLEAR) \
    vkops_body(EACH_INPUT(INPUT) EACH_OUTPUT(RESULT) first + start + 4u * quad + lane); \
    EACH_OUTPUT(KEEP) \
}

void compute(uint start, uint quad) {
    uvec4 each = first + min(start + 4u * quad + uvec4(0, 1, 2, 3), count - 1u);
    Elements at = Elements(each, first + start, start, count - 1u, quad);
    EACH_INPUT(LOAD)
    RUN_LANE(0u) RUN_LANE(1u) RUN_LANE(2u) RUN_LANE(3u)
}

// No loops: SwiftShader would neither unroll them nor fold what depends on them.
#define STORE(n, kind) \
    store##n(start, 0u); \
    if (QUADS * BYTES_OF(OUTPUT_##n) > 4u) store##n(start, 1u); \
    if (QUADS * BYTES_OF(OUTPUT_##n) > 8u) store##n(start, 2u), store##n(start, 3u); \
    if (QUADS * BYTES_OF(OUTPUT_##n) > 16u) store##n(start, 4u), store##n(start, 5u), store##n(start, 6u), store##n(start, 7u);

void main() {
    uint start = flat_invocation() * 4u * QUADS;
    if (start >= count) return;
    compute(start, 0u);
    if (QUADS > 1u) compute(start, 1u);
    if (QUADS > 2u) compute(start, 2u), compute(start, 3u);
    EACH_OUTPUT(STORE)
}
