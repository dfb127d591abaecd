// One step of a chain, as chain.py encodes it.
#ifndef STEP_GLSL
#define STEP_GLSL

#include "elementwise_codes.glsl"
#include "types.glsl"
#include "wide.glsl"

// A bit for each op and each domain in the program. Tested first, they let the runtime drop the
// other cases before a driver inlines them, which makes pipelines several times quicker to create.
// Ops that are 64 apart share a bit, which only leaves the driver a little more to drop.
layout(constant_id = 47) const uint DOMAINS = 0;
layout(constant_id = 48) const uint OPS_0 = 0;
layout(constant_id = 49) const uint OPS_1 = 0;
#define USES(code) ((((code) % 64u < 32u ? OPS_0 : OPS_1) & (1u << ((code) % 32u))) != 0u)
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

int parameter(Step step, uint index) { return int(chain_words[step.start + index]); }

// Two parameters as one number, the high half first.
Wide wide_parameter(Step step, uint index) {
    return Wide(ivec4(parameter(step, index)), uvec4(parameter(step, index + 1u)));
}

#endif
