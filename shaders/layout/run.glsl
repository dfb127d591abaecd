// Every layout kernel answers one question: where does an output position get its value?
#ifndef RUN_GLSL
#define RUN_GLSL

const uint NO_SOURCE = ~0u;

// The source of a position, and of the `count - 1` after it, which lie `step` apart.
struct Run {
    uint source;  // which input, or NO_SOURCE where the background shows
    uint address;
    uint count;
    uint step;
};

#endif
