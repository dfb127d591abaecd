#version 450
// A reduction pass over any axis, in which invocations work alone; see columns.glsl.
#include "columns.glsl"

layout(push_constant) uniform Push {
    Columns shape;
    uint count;
    Reading reading;
    Writing writing;
};

State contribution(uvec4 indices, uvec4 places) {
    return load_state(indices, places, reading);
}

void main() {
    uint quad = flat_invocation();
    if (4u * quad >= shape.results) return;
    store_state(quad, fold_columns(quad, shape), uvec4(count), reading.flip, writing);
}
