// The source is a stack of slabs. Each slab is cut into lines of `width` elements, the last
// perhaps short, and an invocation folds four neighbouring columns down those lines.
#ifndef COLUMNS_GLSL
#define COLUMNS_GLSL

#extension GL_EXT_control_flow_attributes : require
#include "finish.glsl"

layout(constant_id = 11) const uint BURST = 1;  // lines that are loaded together

// The includer says what the elements at `indices` contribute.
State contribution(uvec4 indices, uvec4 places);

struct Columns {
    Divisor width;
    uint lines;
    uint slab;     // elements in a slab
    uint results;  // slabs times width
};

State fold_columns(uint quad, Columns shape) {
    uvec4 slabs = indices_of(quad, shape.results);
    uvec4 places = peel(slabs, shape.width) + (ALIGNED ? LANES : uvec4(0));
    uvec4 starts = slabs * shape.slab;
    State state = no_state();
    for (uint line = 0u; line < shape.lines; line += BURST) {
        [[unroll]] for (uint i = 0u; i < BURST; i++, places += shape.width.value) {
            State next = contribution(starts + min(places, shape.slab - 1u), places);
            state = appended(state, only_where(lessThan(places, uvec4(shape.slab)), next));
        }
    }
    return state;
}

#endif
