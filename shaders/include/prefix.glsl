// A running sum across a workgroup. The includer declares WORKGROUP, a multiple of 16.
#ifndef PREFIX_GLSL
#define PREFIX_GLSL

#include "subgroups.glsl"

#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
const uint GROUP = SUBGROUP;
#else
const uint GROUP = 16u;
shared uint sums_in_group[WORKGROUP];
#endif
shared uint group_totals[WORKGROUP / GROUP];

// The sum of `value` over the invocations before this one, and over all. Every invocation must
// call it, and pass a barrier before it calls again.
uint sum_before(uint value, out uint total) {
    uint local = local_index();
#ifdef SUBGROUPS
    uint before = subgroupExclusiveAdd(value);
    if (local % GROUP == GROUP - 1u) group_totals[local / GROUP] = before + value;
    barrier();
#else
    sums_in_group[local] = value;
    barrier();
    if (local < WORKGROUP / GROUP) {
        uint sum = 0u;
        for (uint i = 0u; i < GROUP; i++) {
            uint next = sums_in_group[GROUP * local + i];
            sums_in_group[GROUP * local + i] = sum;
            sum += next;
        }
        group_totals[local] = sum;
    }
    barrier();
    uint before = sums_in_group[local];
#endif
    total = 0u;
    for (uint group = 0u; group < WORKGROUP / GROUP; group++) {
        uint next = group_totals[group];
        before += group < local / GROUP ? next : 0u;
        total += next;
    }
    return before;
}

#endif
