// Quantized weights for float activations, unpacked in registers. w is [columns, depth], with each
// line padded to whole vectors, and a table has a scale for each block of each line. See weights.py.

layout(constant_id = 106) const uint W_BITS = 0;  // 4 or 8; 0 if w is plain
layout(constant_id = 107) const uint BLOCK = 0;   // a multiple of 8; 0 for a whole line
layout(constant_id = 108) const bool BLOCK_ZEROS = false;  // a line's scales are followed by its zero points, as bytes

// The bias's binding: with these weights, finish.comp adds that.
layout(binding = 3) readonly buffer Scales { uint w_table[]; };
#ifdef FUSED
layout(binding = 11) readonly buffer SiblingScales { uint sibling_table[]; };
#endif

const bool QUANTIZED = W_BITS > 0u;
const uint BITS = QUANTIZED ? W_BITS : 8u, PER_WORD = 32u / BITS, PER_VECTOR = 4u * PER_WORD;
const uint BLOCK_LENGTH = BLOCK > 0u ? BLOCK : 1u;
// Signed weights are read as unsigned, with their top bits flipped.
const uint FLIP = IS_SIGNED(W_TYPE) ? 1u << BITS - 1u : 0u;

uint first_vector(Batch batch, uint column) {
    return (batch.w * columns + min(column, columns - 1u)) * ceil_div(depth, PER_VECTOR);
}

// The scale and the zero point of w[column, k].
vec2 block_at(Batch batch, uint column, uint k) {
    const uint ZERO_TYPE = IS_SIGNED(W_TYPE) ? TYPE_INT8 : TYPE_UINT8;
    uint line = min(column, columns - 1u) + (BLOCK > 0u ? batch.w * columns : 0u);
    uint blocks = BLOCK > 0u ? ceil_div(depth, BLOCK_LENGTH) : 1u, block = BLOCK > 0u ? min(k, depth - 1u) / BLOCK_LENGTH : 0u;
    uint start = line * (blocks + (BLOCK_ZEROS ? ceil_div(blocks, 4u) : 0u));
    int zero = BLOCK_ZEROS ? int(lane_of(FROM_W(table, start + blocks + block / 4u), block, ZERO_TYPE)) : zero_point(W, ZERO_TYPE);
    return vec2(uintBitsToFloat(FROM_W(table, start + block)), zero);
}

// Four elements of a word, from `first` on, less their zero point. Converting is slow on GPUs, so
// each stays where it is in the word, under the exponent that makes its last bit worth 1.
vec4 centred(uint word, uint first, float zero) {
    uvec4 at = (first + uvec4(0, 1, 2, 3)) * BITS, kept = at % 16u;
    uvec4 exponent = 150u - kept << 23;
    uvec4 bits = uvec4(word) >> at - kept & uvec4((1u << BITS) - 1u) << kept ^ (exponent | uvec4(FLIP) << kept);
    precise vec4 offset = uintBitsToFloat(exponent) + (zero + float(FLIP)), value = uintBitsToFloat(bits) - offset;
    return value;
}

// LANES of them.
Loading load_weights(Batch batch, uint column, uint k) {
    k = OVERRUNS ? min(k, (depth - 1u) / LANES * LANES) : k;
    uint word = 4u * first_vector(batch, column) + k / PER_WORD;
    uvec2 words = LANES > PER_WORD ? FROM_W(pairs, word / 2u) : uvec2(word_at(W, word) >> k % PER_WORD * BITS);
    return Loading(uvec4(words, floatBitsToUint(block_at(batch, column, k))), uvec4(0), Run(0u, 0u, 0u));
}

// As floats, or as halves for a cooperative matrix.
uvec4 real_weights(Loading loading) {
    vec2 block = uintBitsToFloat(loading.low.zw);
    vec4 first = centred(loading.low.x, 0u, block.y) * block.x;
    if (LANES == 4u) return floatBitsToUint(first);
    vec4 second = centred(loading.low.y, 4u % PER_WORD, block.y) * block.x;
    return uvec4(pack_shorts(to_half(first)), pack_shorts(to_half(second)));
}
