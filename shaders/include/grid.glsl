// Positions in a dispatch. The runtime may run its workgroups in pieces, in rows of GRID_ROW.
#ifndef GRID_GLSL
#define GRID_GLSL

#include "kernels_codes.glsl"

uint flat_workgroup() { return gl_WorkGroupID.y * GRID_ROW + gl_WorkGroupID.x; }

// A macro, as gl_WorkGroupSize can be read only after the shader has declared it.
#define flat_invocation() (flat_workgroup() * gl_WorkGroupSize.x + gl_LocalInvocationID.x)

#endif
