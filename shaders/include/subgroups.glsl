// Exchanges between neighbouring invocations. A shader that includes this has a version, built with
// SUBGROUPS, in which they need no shared memory or barrier: see with_subgroups().
#ifndef SUBGROUPS_GLSL
#define SUBGROUPS_GLSL

layout(constant_id = 42) const uint SUBGROUP = 1;  // so many invocations can use from_neighbour()

#extension GL_EXT_control_flow_attributes : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
uint local_index() { return gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID; }
// The value of the invocation at local_index() ^ apart.
uvec4 from_neighbour(uvec4 value, uint apart) { return subgroupShuffleXor(value, apart); }
#else
uint local_index() { return gl_LocalInvocationID.x; }
uvec4 from_neighbour(uvec4 value, uint apart) { return value; }
#endif

#endif
