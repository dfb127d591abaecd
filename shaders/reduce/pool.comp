#version 450
// Folds the cells of a sliding window that lie inside the image.
#include "finish.glsl"
#include "image.glsl"

struct Slide {
    int extent;
    int taps;
    int stride;
    int before;
};

layout(push_constant) uniform Push {
    Image result;
    Slide down;
    Slide across;
    Reading reading;
    Writing writing;
};

// How many cells of the window at `position` are inside the image, and the first of them.
uvec4 inside(uvec4 position, Slide slide, out uvec4 first) {
    ivec4 start = ivec4(position) * slide.stride - slide.before;
    first = uvec4(max(start, 0));
    return uvec4(min(start + slide.taps, slide.extent)) - first;
}

void main() {
    uint quad = flat_invocation();
    if (4u * quad >= result.size) return;
    Pixels at = pixels_of(quad, result);
    uvec4 top, left;
    uvec4 height = inside(at.y, down, top), width = inside(at.x, across, left);
    uvec4 count = height * width;
    uint source_width = across.extent, taps_across = min(across.taps, across.extent);
    if (RESUMES) {  // the first pass has folded each row of each window
        left = at.x;
        width = uvec4(1);
        source_width = result.width.value;
        taps_across = 1u;
    }
    uint channels = result.channels.value, taps_down = min(down.taps, down.extent);
    uvec4 corner = ((at.image * down.extent + top) * source_width + left) * channels + at.channel;

    State state = no_state();
    for (uint y = 0u; y < taps_down; y++) {
        State row = no_state();
        uvec4 start = corner + min(uvec4(y), height - 1u) * source_width * channels;
        for (uint x = 0u; x < taps_across; x++) {
            State cell = load_state(start + min(uvec4(x), width - 1u) * channels, LANES, reading);
            row = merge(row, only_where(lessThan(uvec4(x), width), cell));
        }
        state = merge(state, only_where(lessThan(uvec4(y), height), row));
    }
    store_state(quad, state, count, reading.flip, writing);
}
