// The two products of tiled.comp, in float32. Its twin is on_fragments.glsl.

#define Staged vec4
#define staged quad_at

// A spare quad spreads the lines over the banks.
const uint PITCH = SLICE + 1u, WEIGHT_PITCH = ACROSS + 1u;
shared vec4 queries[ROWS * PITCH], keys_or_values[KEY_TILE * PITCH], shared_weights[ROWS * WEIGHT_PITCH];

// Neighbouring invocations' keys are neighbouring lines.
void share(uint operand, uint line, uint quad, vec4 value) {
    if (operand == Q) queries[line * PITCH + quad] = value;
    else keys_or_values[(operand == K ? line % 4u * ACROSS + line / 4u : line) * PITCH + quad] = value;
}

// Returns them as they will be multiplied.
vec4 share_weights(uint row, vec4 weights) { return shared_weights[row * WEIGHT_PITCH + across] = weights; }

void clear_products() {
    [[unroll]] for (uint r = 0u; r < EACH; r++) products[r] = vec4(0);
}

void add_products() {
    [[dont_unroll]] for (uint quad = 0u; quad < KEY_SLICE; quad++) {
        vec4 key[4];
        [[unroll]] for (uint i = 0u; i < 4u; i++) key[i] = keys_or_values[(i * ACROSS + across) * PITCH + quad];
        [[unroll]] for (uint r = 0u; r < EACH; r++) {
            vec4 query = queries[row_of(r) * PITCH + quad];
            [[unroll]] for (uint i = 0u; i < 4u; i++) products[r] += query[i] * vec4(key[0][i], key[1][i], key[2][i], key[3][i]);
        }
    }
}

void collect_products() {}

void add_values(uint slice) {
    [[dont_unroll]] for (uint four = 0u; four < ACROSS; four++) {
        vec4 weights[EACH];
        [[unroll]] for (uint r = 0u; r < EACH; r++) weights[r] = shared_weights[row_of(r) * WEIGHT_PITCH + four];
        [[unroll]] for (uint i = 0u; i < 4u * SHARE; i++) {
            vec4 value = keys_or_values[(4u * four + i / SHARE) * PITCH + i % SHARE * ACROSS + across];
            [[unroll]] for (uint r = 0u; r < EACH; r++) sum_of(r, slice, i % SHARE) += weights[r][i / SHARE] * value;
        }
    }
}
