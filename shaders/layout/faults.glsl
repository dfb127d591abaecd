// Tells the host of an error that only the device can see. Its half is _runtime/faults.py.
// The shader defines FAULTS_BINDING, and has `uint site` among its push constants.
#ifndef FAULTS_GLSL
#define FAULTS_GLSL

#include "layout_codes.glsl"

layout(constant_id = 20) const bool CHECKS = false;

layout(binding = FAULTS_BINDING) buffer Faults { uvec4 faults[]; };

// Only the first is reported. It is kept until the shader ends, as no driver moves a load
// past a store.
uvec3 fault = uvec3(0u);

void note_index(uint index, bool is_signed, uint size, bool is_in_range) {
    if (CHECKS && !is_in_range) fault = uvec3(is_signed ? FAULT_SIGNED : FAULT_UNSIGNED, index, size);
}

#define REPORT_FAULT() if (CHECKS && fault.x != 0u) if (faults[0].x == 0u) faults[0] = uvec4(site, fault)

#endif
