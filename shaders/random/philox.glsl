// Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
#ifndef PHILOX_GLSL
#define PHILOX_GLSL

#extension GL_EXT_control_flow_attributes : require

uvec4 philox(uvec4 counter, uvec2 key) {
    [[unroll]] for (uint turn = 0u; turn < 10u; turn++) {
        uvec2 high, low;
        umulExtended(counter.zx, uvec2(0xcd9e8d57u, 0xd2511f53u), high, low);
        counter = uvec4(high ^ counter.yw ^ key, low).xzyw;
        key += uvec2(0x9e3779b9u, 0xbb67ae85u);
    }
    return counter;
}

#endif
