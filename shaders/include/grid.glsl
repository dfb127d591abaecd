// Positions in a grid from flat_grid(). The grid may overshoot, so compare them with a count.
#ifndef GRID_GLSL
#define GRID_GLSL

uint flat_workgroup() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

// A macro, as gl_WorkGroupSize can be read only after the shader has declared it.
#define flat_invocation() (flat_workgroup() * gl_WorkGroupSize.x + gl_LocalInvocationID.x)

#endif
