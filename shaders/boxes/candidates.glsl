// The boxes that are still in the running. Each is a key, which orders as its score does, and
// its index. Invocation i of a workgroup owns the places i, i + WORKGROUP and so on of its list.
#include "nan.glsl"

const uint END = 0u;    // a key after an invocation's last candidate
const uint UNFIT = 1u;  // the key of NaN, which is below that of any threshold

// In integers, so that a device that flushes subnormals orders them too.
uint key_of(uint bits) {
    uint magnitude = bits & ~SIGN_BIT;
    if (magnitude > INFINITY_BITS) return UNFIT;
    return bits == magnitude ? SIGN_BIT + magnitude : SIGN_BIT - magnitude;
}

float score_of(uint key) {
    return uintBitsToFloat(key >= SIGN_BIT ? key - SIGN_BIT : (SIGN_BIT - key) | SIGN_BIT);
}
