// Pixels of an NHWC result. An NCHW image is a batch of images with one channel each.
#ifndef IMAGE_GLSL
#define IMAGE_GLSL

#include "quads.glsl"

struct Image {
    uint size;
    Divisor height;
    Divisor width;
    Divisor channels;
};

struct Pixels {
    uvec4 image;
    uvec4 y;
    uvec4 x;
    uvec4 channel;
};

Pixels pixels_of(uint quad, Image shape) {
    Pixels at;
    at.image = indices_of(quad, shape.size);
    at.channel = peel(at.image, shape.channels);
    at.x = peel(at.image, shape.width);
    at.y = peel(at.image, shape.height);
    return at;
}

#endif
