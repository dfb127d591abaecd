// Softmax in one pass: weights count from the highest score so far, and shrink when that rises.

const uint RULES_OWN = 0u, RULES_LITERAL = 1u, RULES_CLEARED = 2u;  // see vkops/_kernels/attention.py
layout(constant_id = 16) const uint RULES = RULES_OWN;

const float HIGHEST = 3.402823466e38;  // with RULES_CLEARED, it stands for a score that makes NaN
const float LOWEST = -3.402823466e38;  // the first peak. It is finite, so no -inf meets another

float largest(vec4 x) { return max(max(x.x, x.y), max(x.z, x.w)); }

float sum_of_lanes(vec4 x) { return (x.x + x.y) + (x.z + x.w); }

// NVIDIA's driver would not fuse the two operations by itself.
void add_weighted(inout vec4 sum, float weight, vec4 x) { sum = fma(vec4(weight), x, sum); }

vec4 weights_of(vec4 scores, float peak) {
    precise vec4 gaps = scores - peak;
    return mix(exp(gaps), vec4(0), lessThan(gaps, vec4(-87.0)));
}

float weight_of(float score, float peak) { return weights_of(vec4(score), peak).x; }

bvec4 is_not_finite(vec4 x) { return greaterThanEqual(floatBitsToUint(x) << 1, uvec4(0xff000000u)); }

void store_mean(uint quad, vec4 sums, float peak, float total) {
    vec4 nan = uintBitsToFloat(uvec4(0x7fc00000u));
    vec4 of_nothing = RULES == RULES_OWN ? vec4(0) : RULES == RULES_LITERAL ? nan : mix(vec4(0), nan, is_not_finite(sums));
    uvec4 lanes = from_float(total == 0.0 || RULES == RULES_CLEARED && peak == HIGHEST ? of_nothing : sums / total, OUT_TYPE);
    if (OUT_TYPE == TYPE_FLOAT32) out_vectors[quad] = lanes;
    else out_pairs[quad] = pack_shorts(lanes);
}
