// Loads from binding 0 and stores to binding 1, a quad (four elements) at a time.
#ifndef QUADS_GLSL
#define QUADS_GLSL

#include "divide.glsl"
#include "grid.glsl"
#include "reduce_codes.glsl"
#include "types.glsl"
#include "vector.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint TYPE = TYPE_FLOAT32;
layout(constant_id = 2) const uint OUT_TYPE = TYPE_FLOAT32;
// Whether each quad's elements are neighbours in memory, the first at a multiple of 4.
layout(constant_id = 3) const bool ALIGNED = false;

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 0) readonly buffer SourcePairs { uvec2 source_pairs[]; };
layout(binding = 0) readonly buffer SourceLongs { Pair source_longs[]; };
layout(binding = 0) readonly buffer SourceVectors { Vector source_vectors[]; };
layout(binding = 1) writeonly buffer ResultWords { uint result_words[]; };
layout(binding = 1) writeonly buffer ResultPairs { uvec2 result_pairs[]; };
layout(binding = 1) writeonly buffer ResultVectors { Vector result_vectors[]; };

const uvec4 LANES = uvec4(0, 1, 2, 3);

// The indices in quad `quad` of `count` elements. Lanes past the end repeat the last one. Aligned
// loads need only the first, so the driver is left with one lane of index arithmetic.
uvec4 indices_of(uint quad, uint count) {
    return ALIGNED ? uvec4(4u * quad) : min(4u * quad + LANES, count - 1u);
}

uvec4 load_lanes(uvec4 indices, uint type) {
    if (ALIGNED) {
        uint quad = indices.x >> 2;
        if (BYTES_OF(type) == 1u) return unpack_lanes(uvec4(source_words[quad]), type);
        if (BYTES_OF(type) == 2u) return unpack_lanes(source_pairs[quad].xyxy, type);
        return to_words(source_vectors[quad]);
    }
    uvec4 at = indices >> (2u - BYTES_OF(type) / 2u);
    uvec4 words =
        uvec4(source_words[at.x], source_words[at.y], source_words[at.z], source_words[at.w]);
    return extend(words >> ((indices * 8u * BYTES_OF(type)) & 31u), type);
}

void store_quad(uint quad, uvec4 lanes, uint type) {
    if (BYTES_OF(type) == 1u) result_words[quad] = pack_bytes(lanes);
    else if (BYTES_OF(type) == 2u) result_pairs[quad] = pack_shorts(lanes);
    else result_vectors[quad] = to_vector(lanes);
}

#endif
