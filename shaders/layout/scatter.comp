#version 450
// Writes values into a selection, which is [outer, picks, inner]. The first map finds a position's
// value, and the second its address, which its pick's index then moves. An invocation writes one
// unit; or, where runs are long but unaligned, the part of a run that lies in one aligned vector.
#extension GL_EXT_control_flow_attributes : require
#ifdef BYTE_STORES
#extension GL_EXT_shader_8bit_storage : require
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 6) const bool REPEATS = false;  // a run's units all have one value

#include "divide.glsl"
#include "gather.glsl"
#include "grid.glsl"
#include "stores.glsl"

layout(binding = 1) readonly buffer ValueWords { uint value_words[]; };
layout(binding = 1) readonly buffer ValueVectors { Vector value_vectors[]; };

layout(push_constant) uniform Push {
    Divisor inner;
    Divisor picks;
    uint size;
    uint stride;
    Divisor run_vectors;  // the most that a run can touch
    uint run_units;
    uint invocations;
    uint site;
    uint map[PUSH_SCATTER_MAP_WORDS];
};

#include "picks.glsl"

uint load_word(uint source, uint index) { return value_words[index]; }

uvec4 load_vector(uint source, uint index) { return to_words(value_vectors[index]); }

void write_part_of_run(Run value, uint address, uint number) {
    uint lead = address % UNITS_PER_VECTOR;
    uint slot = number == 0u ? lead : 0u;
    uint done = number * UNITS_PER_VECTOR + slot - lead;
    if (done >= run_units) return;
    if (REPEATS) value.step = 0u;
    value.address += done * value.step;
    value.count = min(run_units - done, UNITS_PER_VECTOR - slot);
    uvec4 mask = bytes_from(slot * UNIT, UNIT) & ~bytes_from((slot + value.count) * UNIT, UNIT);
    store_vector(address / UNITS_PER_VECTOR + number, load_run(value, slot), mask);
}

void main() {
    uint position = flat_invocation(), number = 0u, address;
    if (position >= invocations) return;
    if (WALK != WALK_UNITS) {
        number = peel(position, run_vectors);
        position *= run_units;
    }
    if (!find(position, address)) {
        REPORT_FAULT();
        return;
    }
    Run value = follow_axes(position, 0u, FRONT_RANK, false);
    if (WALK == WALK_UNITS) {
        uvec4 unit = uvec4(0u);
        load_unit(unit, 0u, 0u, value.address);
        store_unit(address, unit);
    } else {
        write_part_of_run(value, address, number);
    }
}
