// Ranks digits in the order of their arrival. A warp is a subgroup, or else the whole workgroup.
#ifndef RANKS_GLSL
#define RANKS_GLSL

#include "subgroups.glsl"
#include "digits.glsl"

#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_ballot : require
const uint WARP = SUBGROUP;
#else
const uint WARP = WORKGROUP;  // at most 128
#endif
const uint WARPS = WORKGROUP / WARP;

shared uint seen[WARPS * DIGITS];  // by each warp so far

#ifdef SUBGROUPS
void start_ranking() {}

// How often the warp has had this digit before: in earlier calls, and in its earlier members.
uint next_rank(uint digit) {
    uvec4 peers = subgroupBallot(true);
    [[unroll]] for (uint bit = 1u; bit < DIGITS; bit *= 2u) {
        bool set = (digit & bit) != 0u;
        peers &= subgroupBallot(set) ^ (set ? 0u : ~0u);
    }
    uint at = gl_SubgroupID * DIGITS + digit, earlier = seen[at];
    uint before = subgroupBallotExclusiveBitCount(peers);
    subgroupBarrier();
    if (before == 0u) seen[at] = earlier + subgroupBallotBitCount(peers);
    subgroupBarrier();
    return earlier + before;
}
#else
const uint VOTE_WORDS = (WARP + 31u) / 32u;
shared uint votes[VOTE_WORDS * DIGITS];  // a bit for each member that has the digit

void start_ranking() {
    for (uint at = local_index(); at < VOTE_WORDS * DIGITS; at += WORKGROUP) votes[at] = 0u;
}

uint next_rank(uint digit) {
    uint own_word = local_index() / 32u, own_bit = 1u << local_index() % 32u;
    atomicOr(votes[own_word * DIGITS + digit], own_bit);
    barrier();
    uint earlier = seen[digit], before = 0u, peers = 0u;
    [[unroll]] for (uint word = 0u; word < VOTE_WORDS; word++) {
        uint bits = votes[word * DIGITS + digit];
        if (word == own_word) before = peers + bitCount(bits & own_bit - 1u);
        peers += bitCount(bits);
    }
    barrier();
    if (before == 0u) seen[digit] = earlier + peers;
    // Votes for the next call may be arriving already.
    atomicAnd(votes[own_word * DIGITS + digit], ~own_bit);
    return earlier + before;
}
#endif

#endif
