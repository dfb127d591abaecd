// Tells the host that a matrix is unfit. The shader has `uint site` among its push constants.
#ifndef LINALG_FAULTS_GLSL
#define LINALG_FAULTS_GLSL

#include "layout_codes.glsl"

layout(binding = FAULTS_BINDING) buffer Faults { uvec4 faults[]; };

#define REFUSE() if (faults[0].x == 0u) faults[0] = uvec4(site, FAULT_CONDITION, 0, 0)

#endif
