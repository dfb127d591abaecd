// What earlier passes found for each line of a softmax: its peak's key, and further on its total.
#ifndef SOFTMAX_LINES_GLSL
#define SOFTMAX_LINES_GLSL

layout(binding = 3) readonly buffer Found { uint found[]; };

uvec4 found_at(uvec4 at) { return uvec4(found[at.x], found[at.y], found[at.z], found[at.w]); }

#endif
