// Reads a tensor of indices, or a mask. The host's half is gather.py.
#ifndef INDICES_GLSL
#define INDICES_GLSL

#include "types.glsl"
// A map that is too long for the push constants takes this binding. Another dispatch then checks.
#define FAULTS_BINDING 2
#include "faults.glsl"

layout(constant_id = 3) const uint INDEX_TYPE = 0;

layout(binding = 3) readonly buffer Indices { uint indices[]; };

uint index_lane(uint pick) {
    if (BYTES_OF(INDEX_TYPE) == 8u) {
        return narrowed_index(indices[2u * pick], indices[2u * pick + 1u], INDEX_TYPE);
    }
    return lane_of(indices[word_of(pick, INDEX_TYPE)], pick, INDEX_TYPE);
}

// An index counted from the front of an axis. One out of range gives `size` or more.
uint index_at(uint pick, uint size) {
    uint index = index_lane(pick);
    uint from_front = IS_SIGNED(INDEX_TYPE) && int(index) < 0 ? index + size : index;
    note_index(index, IS_SIGNED(INDEX_TYPE), size, from_front < size);
    return from_front;
}

uint clamped_index_at(uint pick, uint size) {
    uint index = index_at(pick, size);
    return IS_SIGNED(INDEX_TYPE) && int(index) < 0 ? 0u : min(index, size - 1u);
}

#endif
