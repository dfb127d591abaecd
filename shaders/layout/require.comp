#version 450
// Reports a fault unless every bool is true.
#include "grid.glsl"
#define FAULTS_BINDING 1
#include "faults.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;

layout(binding = 0) readonly buffer Conditions { uint conditions[]; };

layout(push_constant) uniform Push {
    uint count;
    uint site;
};

void main() {
    uint word = flat_invocation();
    if (word >= (count + 3u) / 4u) return;
    uint wanted = 0x01010101u >> 32u - 8u * min(count - 4u * word, 4u);
    if ((conditions[word] & wanted) != wanted) fault.x = FAULT_CONDITION;
    REPORT_FAULT();
}
