// How direct.comp multiplies by quantized weights that it loads 16 bytes at a time.

const uint STRETCH = SHARING > 0u ? SHARING : PER_VECTOR;  // weights under one scale

// Four steps along the depth, of each of a quad's columns, less their zero points.
uvec4[4] steps_of(uvec4 w[4], uint at, vec4 zero, vec4 scale) {
    uvec4 steps[4];
    [[unroll]] for (uint i = 0; i < 4u; i++) steps[i] = floatBitsToUint(centred(w[i][at / PER_WORD], at % PER_WORD, zero[i]) * scale[i]);
    return steps;
}

void blocks_of(uint quad, uint k, out vec4 scale, out vec4 zero) {
    [[unroll]] for (uint i = 0; i < 4u; i++) {
        vec2 block = block_at(batch, first_column + 4u * quad + i, k);
        scale[i] = block.x, zero[i] = block.y;
    }
}

// For one or two rows, it is cheapest to scale the sum of each stretch.
void add_to_few_rows(uint quad, uvec4 w[4], uint k) {
    [[unroll]] for (uint first = 0; first < PER_VECTOR; first += STRETCH) {
        vec4 scale, zero, unscaled[ROWS];
        blocks_of(quad, k + first, scale, zero);
        [[unroll]] for (uint r = 0; r < ROWS; r++) unscaled[r] = vec4(0);
        [[unroll]] for (uint step = 0; step < STRETCH; step += 4u) {
            uvec4 steps[4] = steps_of(w, first + step, zero, vec4(1));
            [[unroll]] for (uint r = 0; r < ROWS; r++) accumulate(unscaled[r], x_at(r, k + first + step), steps);
        }
        [[unroll]] for (uint r = 0; r < ROWS; r++) sum_of(quad, r) += unscaled[r] * scale;
    }
}

// More rows share the scaled weights. They go round a loop, lest all of x be loaded at once.
void add_to_more_rows(uint quad, uvec4 w[4], uint k) {
    [[unroll]] for (uint first = 0; first < PER_VECTOR; first += STRETCH) {
        vec4 scale, zero;
        blocks_of(quad, k + first, scale, zero);
        [[dont_unroll]] for (uint step = 0; step < STRETCH; step += 4u) {
            uvec4 steps[4] = steps_of(w, 0u, zero, scale);
            [[unroll]] for (uint r = 0; r < ROWS; r++) accumulate(sum_of(quad, r), x_at(r, k + first + step), steps);
            [[unroll]] for (uint i = 0; i < 4u; i++) w[i] = BITS == 8u ? w[i].yzww : w[i] >> 16 | w[i].yzww << 16;
        }
    }
}

void add_whole_vectors(uint k) {
    [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
        uvec4 w[4];
        [[unroll]] for (uint i = 0; i < 4u; i++) {
            w[i] = vector_at(W, first_vector(batch, first_column + 4u * quad + i) + k / PER_VECTOR, 16u);
        }
        if (ROWS <= 2u) add_to_few_rows(quad, w, k);
        else add_to_more_rows(quad, w, k);
    }
}
