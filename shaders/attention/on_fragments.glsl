// The two products of tiled.comp, on cooperative matrices of float16. Which invocation holds which
// sum of a fragment is unspecified, so results pass through shared memory.

layout(constant_id = 15) const uint FRAGMENT_ROWS = 16;
layout(constant_id = 16) const uint FRAGMENT_COLUMNS = 16;
layout(constant_id = 17) const uint FRAGMENT_DEPTH = 16;
layout(constant_id = 18) const uint SUBGROUP_COUNT = 4;

#define Staged uvec2
#define staged halves_at
#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_DEPTH, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_DEPTH, FRAGMENT_COLUMNS, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_COLUMNS, gl_MatrixUseAccumulator>

const int BY_ROW = gl_CooperativeMatrixLayoutRowMajor, BY_COLUMN = gl_CooperativeMatrixLayoutColumnMajor;
// 16 spare bytes spread the lines over the banks.
const uint PITCH = SLICE + 2u, WEIGHT_PITCH = ACROSS + 2u, RESULT_PITCH = SLICE + 1u;
shared vec4 results[ROWS * RESULT_PITCH];
shared uvec2 queries[ROWS * PITCH], keys_or_values[KEY_TILE * PITCH], shared_weights[ROWS * WEIGHT_PITCH];

// Subgroups take a result's fragments in turn, downwards first.
const uint HIGH = ROWS / FRAGMENT_ROWS;
const uint SCORE_FRAGMENTS = HIGH * (KEY_TILE / FRAGMENT_COLUMNS), VALUE_FRAGMENTS = HIGH * (4u * SLICE / FRAGMENT_COLUMNS);
const uint SCORE_TURNS = (SCORE_FRAGMENTS + SUBGROUP_COUNT - 1u) / SUBGROUP_COUNT;
const uint VALUE_TURNS = (VALUE_FRAGMENTS + SUBGROUP_COUNT - 1u) / SUBGROUP_COUNT;

Sums scores[SCORE_TURNS];

bool has_fragment(uint turn, uint count) {
    return (turn + 1u) * SUBGROUP_COUNT <= count || turn * SUBGROUP_COUNT + gl_SubgroupID < count;
}

// Its first row and column.
uvec2 fragment_in(uint turn) {
    uint index = turn * SUBGROUP_COUNT + gl_SubgroupID;
    return uvec2(index % HIGH * FRAGMENT_ROWS, index / HIGH * FRAGMENT_COLUMNS);
}

void share(uint operand, uint line, uint quad, uvec2 value) {
    if (operand == Q) queries[line * PITCH + quad] = value;
    else keys_or_values[line * PITCH + quad] = value;
}

// Returns them as they will be multiplied.
vec4 share_weights(uint row, vec4 weights) {
    uvec4 halves = to_half(weights);
    shared_weights[row * WEIGHT_PITCH + across] = pack_shorts(halves);
    return from_half(halves);
}

void clear_products() {
    [[unroll]] for (uint turn = 0u; turn < SCORE_TURNS; turn++) scores[turn] = Sums(0);
}

void add_products() {
    [[unroll]] for (uint turn = 0u; turn < SCORE_TURNS; turn++) {
        uvec2 at = fragment_in(turn);
        if (has_fragment(turn, SCORE_FRAGMENTS)) {
            [[unroll]] for (uint quad = 0u; quad < KEY_SLICE; quad += FRAGMENT_DEPTH / 4u) {
                Left query;
                Right key;
                coopMatLoad(query, queries, at.x * PITCH + quad, PITCH, BY_ROW);
                coopMatLoad(key, keys_or_values, at.y * PITCH + quad, PITCH, BY_COLUMN);
                scores[turn] = coopMatMulAdd(query, key, scores[turn]);
            }
        }
    }
}

void collect_products() {
    [[unroll]] for (uint turn = 0u; turn < SCORE_TURNS; turn++) {
        uvec2 at = fragment_in(turn);
        if (has_fragment(turn, SCORE_FRAGMENTS)) {
            coopMatStore(scores[turn], results, at.x * RESULT_PITCH + at.y / 4u, RESULT_PITCH, BY_ROW);
        }
    }
    barrier();
    [[unroll]] for (uint r = 0u; r < EACH; r++) products[r] = results[row_of(r) * RESULT_PITCH + across];
}

void add_values(uint slice) {
    [[unroll]] for (uint turn = 0u; turn < VALUE_TURNS; turn++) {
        uvec2 at = fragment_in(turn);
        if (has_fragment(turn, VALUE_FRAGMENTS)) {
            Sums part = Sums(0);
            [[unroll]] for (uint key = 0u; key < KEY_TILE; key += FRAGMENT_DEPTH) {
                Left weights;
                Right values;
                coopMatLoad(weights, shared_weights, at.x * WEIGHT_PITCH + key / 4u, WEIGHT_PITCH, BY_ROW);
                coopMatLoad(values, keys_or_values, key * PITCH + at.y / 4u, PITCH, BY_ROW);
                part = coopMatMulAdd(weights, values, part);
            }
            coopMatStore(part, results, at.x * RESULT_PITCH + at.y / 4u, RESULT_PITCH, BY_ROW);
        }
    }
    barrier();
    [[unroll]] for (uint i = 0u; i < EACH * SHARE; i++) {
        sum_of(i / SHARE, slice, i % SHARE) += results[row_of(i / SHARE) * RESULT_PITCH + i % SHARE * ACROSS + across];
    }
}
