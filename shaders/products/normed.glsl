// The norm of a product's only row. Each workgroup computes it into shared memory, in the very steps
// of reduce/norm.comp, so the bits are the same. Its teams all measure the whole row.

layout(constant_id = 110) const uint NORMED_QUADS = 0;  // 0 if x is read as it is
layout(constant_id = 111) const uint LINE_TYPE = TYPE_FLOAT32;  // X_TYPE is that of its result
layout(constant_id = 112) const uint TEAM = 1;
layout(constant_id = 113) const uint HELD = 1;
layout(constant_id = 114) const uint BURST = 1;
layout(constant_id = 115) const bool FULL = false;
layout(constant_id = 116) const bool CENTRED = false;
layout(constant_id = 117) const bool WEIGHTED = false;
layout(constant_id = 118) const bool SHIFTED = false;
layout(constant_id = 119) const uint WEIGHT_TYPE = TYPE_FLOAT32;
layout(constant_id = 120) const uint SHIFT_TYPE = TYPE_FLOAT32;
layout(constant_id = 121) const uint EPSILON = 0;  // a float's bits

#define ALONG true  // here, that quads run along the line
#define ALIGNED true
#define RAGGED false
#define PARTED false
#include "../reduce/turns.glsl"
#include "../reduce/norm.glsl"
#undef ALONG

layout(binding = 9) readonly buffer WeightPairs { uvec2 weight_pairs[]; };
layout(binding = 9) readonly buffer WeightVectors { Vector weight_vectors[]; };

// A spare vector after each eight spreads a long run of quantized weights over the banks.
const uint NORMED_ROOM = (NORMED_QUADS + WORKGROUP - 1u) / WORKGROUP * WORKGROUP;
shared uvec4 normed[NORMED_ROOM + NORMED_ROOM / 8u + 1u];

uvec4 load_places(uvec4 places) {
    return unpack_lanes(vector_at(X, places.x / 4u, 4u * BYTES_OF(LINE_TYPE)), LINE_TYPE);
}

// A norm with a bias has no sibling product, and takes that one's binding.
vec4 parameters(uvec4 places, bool bias) {
    uint quad = places.x / 4u, type = bias ? SHIFT_TYPE : WEIGHT_TYPE;
    uvec4 words;
    if (BYTES_OF(type) == 4u) words = bias ? to_words(sibling_vectors[quad]) : to_words(weight_vectors[quad]);
    else words = (bias ? sibling_pairs[quad] : weight_pairs[quad]).xyxy;
    return to_float(unpack_lanes(words, type), type);
}

void share_normed_row() {
    line_length = 4u * NORMED_QUADS;
    turns = ceil_div(NORMED_QUADS, TEAM);
    measure_line(uintBitsToFloat(EPSILON));
    for (uint first = 0u; first < NORMED_QUADS; first += WORKGROUP) {
        // Those past the end take spare places, as a branch would hold their loads back.
        uint quad = first + local_index();
        uvec4 places = uvec4(4u * min(quad, NORMED_QUADS - 1u));
        vec4 result = normalized(load_places(places), places);
        // NVIDIA's driver would skip the rounding to float16, if it knew that this changes no bit.
        uvec4 lanes = from_float(result, X_TYPE) ^ (X_TYPE == TYPE_FLOAT16 ? depth >> 31 : 0u);
        normed[quad + quad / 8u] = floatBitsToUint(to_float(lanes, X_TYPE));
    }
    barrier();
}

uvec4 normed_at(uint k) {
    uint quad = min(k / 4u, NORMED_QUADS - 1u);
    return mix(uvec4(0), normed[quad + quad / 8u], bvec4(!OVERRUNS || k < depth));
}
