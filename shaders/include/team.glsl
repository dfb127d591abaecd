// Combines the values of a team of invocations, in a balanced tree that pairs neighbours first. So
// a float's bits depend on the team's size alone, and not on the device's subgroups.
//
// The includer declares WORKGROUP and TEAM_SPAN, the most invocations that a team is spread over.
#ifndef TEAM_GLSL
#define TEAM_GLSL

#include "subgroups.glsl"

// It must give the same for a and b as for b and a. `how` is what over_team() was given.
uvec4 combine(uvec4 a, uvec4 b, uint how);

shared uvec4 exchange[TEAM_SPAN > SUBGROUP ? WORKGROUP : 1u];

// Every member gets the result. The team's size and the stride between members are powers of two.
uvec4 over_team(uvec4 own, uint size, uint stride, uint how) {
    const uint RADIX = 8u;  // members that meet in one round of shared memory
    uint span = size * stride, far = max(SUBGROUP, stride), local = local_index();
    [[unroll]] for (uint apart = 1u; apart < SUBGROUP; apart *= 2u) {
        if (apart >= stride && apart < span) own = combine(own, from_neighbour(own, apart), how);
    }
    // Mesa unrolls it, and so the loops around it, only if the test is of the counter itself.
    [[unroll]] for (uint reach = 1u; reach < TEAM_SPAN / SUBGROUP; reach *= RADIX) {
        uint apart = reach * far;
        if (apart < span) {
            uint count = min(span / apart, RADIX), first = local & ~((count - 1u) * apart);
            barrier();
            exchange[local] = own;
            barrier();
#define PAIR(i) combine(exchange[first + (i) * apart], exchange[first + (i + 1u) * apart], how)
            own = PAIR(0u);
            if (count > 2u) own = combine(own, PAIR(2u), how);
            if (count > 4u) own = combine(own, combine(PAIR(4u), PAIR(6u), how), how);
#undef PAIR
        }
    }
    return own;
}

#endif
