// Unaligned access, for devices that load only whole words.
#ifndef BYTES_GLSL
#define BYTES_GLSL

// The word that starts `bytes` (0 to 3) into `low` and goes on into `high`. It takes two shifts,
// as one by 32 is undefined.
uint shifted(uint low, uint high, uint bytes) {
    return low >> (8u * bytes) | high << 1u << (31u - 8u * bytes);
}

#endif
