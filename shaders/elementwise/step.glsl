// The push constants, and one step of an elementwise program as program.py encodes it.
#ifndef STEP_GLSL
#define STEP_GLSL

#include "elementwise_codes.glsl"
#include "types.glsl"
#include "wide.glsl"

layout(push_constant) uniform Push {
    uint count;  // elements in this window of the output
    uint first;  // the window's first element
    uint words[ROOM_WORDS];  // a Divisor for each axis but the outermost, then the steps' numbers
};

// A bit for each op and each domain in the program. Tested first, they let the runtime drop the
// other cases before a driver inlines them, which makes pipelines several times quicker to create.
layout(constant_id = 4) const uint DOMAINS = 0;
layout(constant_id = 5) const uint OPS_0 = 0;
layout(constant_id = 6) const uint OPS_1 = 0;
#define USES(code) ((((code) < 32u ? OPS_0 : OPS_1) & (1u << ((code) % 32u))) != 0u)
#define ON(name) if (USES(OP_##name)) if (op == OP_##name)
#define IN(name) if ((DOMAINS & (1u << DOMAIN_##name)) != 0u) if (step.domain == DOMAIN_##name)

struct Step {
    uint op;
    uint domain;
    uvec3 source_types;
    uint type;
    bool saturates;
    bool clamps;  // to its first two parameters
    uint start;   // of its parameters among the words
};

uint bits_at(uint word, uint start, uint size) { return (word >> start) & ((1u << size) - 1u); }

int parameter(Step step, uint index) { return int(words[step.start + index]); }

// Two parameters as one number, the high half first.
Wide wide_parameter(Step step, uint index) {
    return Wide(ivec4(parameter(step, index)), uvec4(parameter(step, index + 1u)));
}

#endif
