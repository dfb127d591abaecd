// The bindings of a kernel that moves one tensor, and the copy engine's loads from it.
#ifndef ONE_SOURCE_GLSL
#define ONE_SOURCE_GLSL

layout(binding = 0) writeonly buffer Result { uvec4 result[]; };
layout(binding = 1) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 1) readonly buffer SourceVectors { uvec4 source_vectors[]; };

uint load_word(uint source, uint index) { return source_words[index]; }

uvec4 load_vector(uint source, uint index) { return source_vectors[index]; }

#endif
