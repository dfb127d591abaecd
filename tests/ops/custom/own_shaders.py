"""Small shaders as users write them."""

import numpy as np

import vkops as vk

X = "layout(binding = 0) readonly buffer X { float x[]; };"
Y = "layout(binding = 1) writeonly buffer Y { float y[]; };"
VALUES = np.arange(37, dtype=np.float32)
LIKE = vk.Spec(37, "float32")


def shader(body="if (i < y.length()) y[i] = 2.0 * x[i];", before="", *, buffers=X + Y, size="64"):
    """`before` is on line 2, and `body` on line 7."""
    return f"""#version 450
{before}
layout(local_size_x = {size}) in;
{buffers}
void main() {{
    uint i = gl_GlobalInvocationID.x;
    {body}
}}"""


def run(source, x=VALUES, **options):
    return vk.kernel(source)(x, **{"outputs": LIKE, "groups": 1, **options})


HISTOGRAM = """#version 450
#include <vkops.glsl>
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint BINS = 1;
layout(push_constant) uniform Push { uint size; };
layout(binding = 0) readonly buffer Image { uint words[]; };
layout(binding = 1) buffer Counts { uint counts[]; };
shared uint mine[BINS];
void main() {
    for (uint bin = gl_LocalInvocationID.x; bin < BINS; bin += 64) mine[bin] = 0;
    barrier();
    for (uint at = gl_GlobalInvocationID.x; 4 * at < size; at += 64 * gl_NumWorkGroups.x) {
        uvec4 pixels = vk_unpack_uint8(words[at]);
        for (uint k = 0; k < min(4, size - 4 * at); k++) atomicAdd(mine[pixels[k] * BINS / 256], 1);
    }
    barrier();
    for (uint n = gl_LocalInvocationID.x; n < BINS; n += 64) atomicAdd(counts[n], mine[n]);
}"""
