// The 16 bytes of a Vector, and the 8 of a Pair. A software driver moves them one component and lane
// at a time, so for it a shader that includes this has a version, built with LONGS: see with_vectors().
#ifndef VECTOR_GLSL
#define VECTOR_GLSL

#ifdef LONGS
#extension GL_EXT_shader_explicit_arithmetic_types : require
#define Vector u64vec2
uvec4 to_words(Vector vector) { return uvec4(unpack32(vector.x), unpack32(vector.y)); }
Vector to_vector(uvec4 words) { return Vector(pack64(words.xy), pack64(words.zw)); }
#define Pair uint64_t
#define from_pair unpack32
#define to_pair pack64
#else
#define Pair uvec2
#define from_pair(pair) (pair)
#define to_pair(words) (words)
#define Vector uvec4
#define to_words(vector) (vector)
#define to_vector(words) (words)
#endif

#endif
