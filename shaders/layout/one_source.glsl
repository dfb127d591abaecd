// The bindings of a kernel that moves one tensor, and the copy engine's loads from it.
#ifndef ONE_SOURCE_GLSL
#define ONE_SOURCE_GLSL

#include "vector.glsl"

layout(binding = 0) writeonly buffer Result { Vector result[]; };
layout(binding = 1) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 1) readonly buffer SourceVectors { Vector source_vectors[]; };

uint load_word(uint source, uint index) { return source_words[index]; }

uvec4 load_vector(uint source, uint index) { return to_words(source_vectors[index]); }

#endif
