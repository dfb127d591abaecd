// The sums that one invocation keeps in registers: ROWS by QUADS quads.

// Whether the epilogue's code stands once for each row. An array that a variable indexes leaves a
// GPU's registers; a CPU does not mind, and compiles one copy much sooner.
layout(constant_id = 29) const bool UNROLLED = true;

#ifdef FUSED  // a sibling product's block follows
const uint BLOCKS = 2u;
#define sum_of(quad, row) sums[(of_sibling ? QUADS * ROWS : 0u) + (quad) * ROWS + (row)]
#else
const uint BLOCKS = 1u;
#define sum_of(quad, row) sums[(quad) * ROWS + (row)]
#endif
Quad sums[BLOCKS * QUADS * ROWS];

// The kernel says where a quad of the block goes.
Columns columns_of_quad(uint quad);
void emit_from_block(Quad value, Columns at, uint quad, uint row);

void clear_block() {
    [[unroll]] for (uint i = 0; i < BLOCKS * QUADS * ROWS; i++) sums[i] = Quad(0);
}

// `first` is columns_of_quad(0), which a kernel may load early.
void emit_block(Columns first) {
    if (UNROLLED) {
        [[unroll]] for (uint quad = 0; quad < QUADS; quad++) {
            Columns at = quad == 0u ? first : columns_of_quad(quad);
            [[unroll]] for (uint row = 0; row < ROWS; row++) emit_from_block(sums[quad * ROWS + row], at, quad, row);
        }
    } else {
        Quad finished[QUADS * ROWS];  // a copy, so that the sums stay in registers until now
        [[unroll]] for (uint i = 0; i < QUADS * ROWS; i++) finished[i] = sums[i];
        [[dont_unroll]] for (uint quad = 0; quad < QUADS; quad++) {
            Columns at = columns_of_quad(quad);
            [[dont_unroll]] for (uint row = 0; row < ROWS; row++) {
                emit_from_block(finished[quad * ROWS + row], at, quad, row);
            }
        }
    }
}
