// Softmax in one pass: weights count from the highest score so far, and shrink when that rises.

const float LOWEST = -3.402823466e38;  // the first peak. It is finite, so no -inf meets another

float largest(vec4 x) { return max(max(x.x, x.y), max(x.z, x.w)); }

float sum_of_lanes(vec4 x) { return (x.x + x.y) + (x.z + x.w); }

vec4 weights_of(vec4 scores, float peak) {
    precise vec4 gaps = scores - peak;
    return mix(exp(gaps), vec4(0), lessThan(gaps, vec4(-87.0)));
}

float weight_of(float score, float peak) { return weights_of(vec4(score), peak).x; }

// A query that sees no key gives zeros.
void store_mean(uint quad, vec4 sums, float total) {
    uvec4 lanes = from_float(total == 0.0 ? vec4(0) : sums / total, OUT_TYPE);
    if (OUT_TYPE == TYPE_FLOAT32) out_vectors[quad] = lanes;
    else out_pairs[quad] = pack_shorts(lanes);
}
