// What every attention kernel is told, and how it reads and writes. Rows are the queries of all
// the heads that share one head of keys and values; that head of one batch is a "pair".
// docs/internals/networks.md describes the method.
//
// With SPLICED, the mask and the lengths follow q in one buffer, as only four are sure to bind.
#extension GL_EXT_control_flow_attributes : require
#include "grid.glsl"
#include "types.glsl"
#include "vector.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint Q_TYPE = TYPE_FLOAT32;
layout(constant_id = 2) const uint K_TYPE = TYPE_FLOAT32;
layout(constant_id = 3) const uint V_TYPE = TYPE_FLOAT32;
layout(constant_id = 4) const uint OUT_TYPE = TYPE_FLOAT32;
layout(constant_id = 5) const uint KEY_QUADS = 1;  // in a query, and in a key
layout(constant_id = 6) const uint VALUE_QUADS = 1;
layout(constant_id = 7) const uint ROWS = 1;  // in a workgroup
layout(constant_id = 8) const bool CAUSAL = false;
layout(constant_id = 9) const bool MASKED = false;
layout(constant_id = 10) const uint MASK_TYPE = TYPE_BOOL;
layout(constant_id = 11) const bool HAS_LENGTH = false;
layout(constant_id = 12) const bool SPLIT = false;  // store parts, for merge.comp
layout(constant_id = 17) const bool READS_HIDDEN = false;  // values, which must not count

layout(push_constant) uniform Parameters {
    // A start, and strides by batch, head and token: in quads, and for the mask in elements.
    uvec4 q_map, k_map, v_map, mask_map;
    uint mask_start, mask_step;      // in words; from key to key
    uint length_start, length_step;  // in words; from batch to batch
    uint pairs, key_heads, group, tokens, keys, splits;
    float scale;
    float hidden_score;  // of a key that a mask of bools hides
};

layout(binding = 0) readonly buffer QPairs { uvec2 q_pairs[]; };
layout(binding = 0) readonly buffer QVectors { Vector q_vectors[]; };
layout(binding = 1) readonly buffer KPairs { uvec2 k_pairs[]; };
layout(binding = 1) readonly buffer KVectors { Vector k_vectors[]; };
layout(binding = 2) readonly buffer VPairs { uvec2 v_pairs[]; };
layout(binding = 2) readonly buffer VVectors { Vector v_vectors[]; };
layout(binding = 3) writeonly buffer OutPairs { uvec2 out_pairs[]; };
layout(binding = 3) writeonly buffer OutVectors { uvec4 out_vectors[]; };
layout(binding = SPLICED != 0 ? 0 : 4) readonly buffer Mask { uint mask_words[]; };
layout(binding = SPLICED != 0 ? 0 : 5) readonly buffer Lengths { int lengths[]; };

#include "softmax.glsl"

const uint Q = 0u, K = 1u, V = 2u;
const uint KEY_TILE = 32u;  // a split is whole tiles

uint ceil_div(uint value, uint by) { return (value + by - 1u) / by; }
uint row_count() { return group * tokens; }

// What a workgroup does.
uint pair, first_row, split, key_count, begin, end;
uvec4 pair_at;  // what a map is multiplied by

// One past the last key that a query sees. The last query sees all that are in use.
uint horizon(uint token) { return CAUSAL ? max(key_count + token + 1u, tokens) - tokens : key_count; }

// Returns what is left of the workgroup's number.
uint find_work() {
    uint rest = flat_workgroup(), down = ceil_div(row_count(), ROWS);
    first_row = rest % down * ROWS, rest /= down;
    pair = rest % pairs, rest /= pairs;
    split = rest % splits;
    pair_at = uvec4(1u, pair / key_heads, pair % key_heads, 0u);
    key_count = HAS_LENGTH ? uint(clamp(lengths[length_start + pair_at.y * length_step], 0, int(keys))) : keys;
    uint each = ceil_div(key_count, splits * KEY_TILE) * KEY_TILE;
    begin = split * each;
    end = min(begin + each, horizon(min(first_row % tokens + ROWS, tokens) - 1u));
    return rest / splits;
}

uint place(uvec4 map, uvec4 at) { return map.x + map.y * at.y + map.z * at.z + map.w * at.w; }

// A row's batch, head and token. Rows past the end repeat the last.
uvec4 row_at(uint row) {
    row = min(first_row + row, row_count() - 1u);
    return uvec4(1u, pair_at.y, pair_at.z * group + row / tokens, row % tokens);
}

// Where a query, a key or a value starts. Keys that are not in use are never read.
uint line_start(uint operand, uint line) {
    if (operand == Q) return place(q_map, row_at(line));
    return place(operand == K ? k_map : v_map, uvec4(pair_at.xyz, min(line, end - 1u)));
}

uvec2 halves_at(uint operand, uint quad) {
    return operand == Q ? q_pairs[quad] : operand == K ? k_pairs[quad] : v_pairs[quad];
}

vec4 quad_at(uint operand, uint quad) {
    uint type = operand == Q ? Q_TYPE : operand == K ? K_TYPE : V_TYPE;
    if (type != TYPE_FLOAT32) return to_float(unpack_lanes(halves_at(operand, quad).xyxy, type), type);
    return uintBitsToFloat(to_words(operand == Q ? q_vectors[quad] : operand == K ? k_vectors[quad] : v_vectors[quad]));
}

// From a row's products with four keys to their scores, which are -inf where a key is hidden.
vec4 scores_of(vec4 products, uvec4 row, uint first_key) {
    uvec4 key = first_key + uvec4(0, 1, 2, 3), lanes;
    vec4 scores = products * scale, hidden = uintBitsToFloat(uvec4(0xff800000u));
    if (MASKED) {
        [[unroll]] for (uint i = 0u; i < 4u; i++) {
            uint index = place(mask_map, row) + min(key[i], end - 1u) * mask_step;
            lanes[i] = lane_of(mask_words[mask_start + word_of(index, MASK_TYPE)], index, MASK_TYPE);
        }
        scores = MASK_TYPE == TYPE_BOOL ? mix(vec4(hidden_score), scores, bvec4(lanes)) : scores + to_float(lanes, MASK_TYPE);
    }
    if (RULES == RULES_CLEARED) {
        bvec4 is_hidden = equal(floatBitsToUint(scores), floatBitsToUint(hidden));
        scores = mix(scores, mix(vec4(HIGHEST), hidden, is_hidden), is_not_finite(scores));
    }
    return mix(hidden, scores, lessThan(key, uvec4(min(horizon(row.w), end))));
}

bool has_odd_sums = false;

// `sums` are a row's values by their weights.
void store(uint row, uint quad, vec4 sums, float peak, float total) {
    if (READS_HIDDEN) has_odd_sums = has_odd_sums || any(is_not_finite(sums));
    row += first_row;
    if (row >= row_count() || quad >= VALUE_QUADS) return;
    row += (split * pairs + pair) * row_count();
    if (!SPLIT) {
        store_mean(row * VALUE_QUADS + quad, sums, peak, total);
        return;
    }
    out_vectors[row * (VALUE_QUADS + 1u) + quad] = floatBitsToUint(sums);
    if (quad == 0u) out_vectors[row * (VALUE_QUADS + 1u) + VALUE_QUADS] = floatBitsToUint(vec2(peak, total)).xyxy;
}

// A hidden value that is infinite or NaN spoils a sum, though its weight is 0. That is rare, so the
// invocation then sums its rows and quads again, key by key. Each is a first, a step and a count.
void store_without_hidden(uvec3 rows, uvec3 quads) {
    if (!READS_HIDDEN) return;
    [[dont_unroll]] for (uint item = 0u; has_odd_sums && item < rows.z * quads.z; item++) {
        uint row = rows.x + item / quads.z * rows.y, quad = quads.x + item % quads.z * quads.y;
        vec4 sums = vec4(0);
        float peak = LOWEST, total = 0.0;
        [[dont_unroll]] for (uint key = begin; key < end; key++) {
            uint query = line_start(Q, row), line = line_start(K, key);
            float product = 0.0;
            [[dont_unroll]] for (uint i = 0u; i < KEY_QUADS; i++) product += dot(quad_at(Q, query + i), quad_at(K, line + i));
            float score = scores_of(vec4(product), row_at(row), key).x;
            float risen = max(peak, score), kept = weight_of(peak, risen), weight = weight_of(score, risen);
            vec4 value = quad_at(V, line_start(V, key) + min(quad, VALUE_QUADS - 1u));
            sums = sums * kept + weight * mix(value, vec4(0), bvec4(floatBitsToUint(score) == 0xff800000u));
            peak = risen, total = total * kept + weight;
        }
        store(row, quad, sums, peak, total);
    }
}
