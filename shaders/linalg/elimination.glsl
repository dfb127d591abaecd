// LU with row pivoting, in place, in Crout's order: each element is finished by one dot product.
// The shader defines BLOCK, at(), put() and exchange(), which hears of each swap of two rows.
#ifndef ELIMINATION_GLSL
#define ELIMINATION_GLSL

Complex reduced(uint row, uint column, uint first, uint end) {
    Complex value = at(row, column);
    for (uint k = first; k < end; k++) value = minus_times(value, at(row, k), at(k, column));
    return value;
}

#define EACH_IN_BLOCK(i) [[unroll]] for (uint i = 0u; i < BLOCK; i++)

// Starts the dot products of BLOCK columns together, as they load the same elements of the row.
void reduce_block(uint row, uint first, uint columns) {
    Complex values[BLOCK];
    EACH_IN_BLOCK(i) values[i] = at(row, min(first + i, columns - 1u));
    for (uint k = 0u; k < first; k++) {
        Complex factor = at(row, k);
        EACH_IN_BLOCK(i) values[i] = minus_times(values[i], factor, at(k, min(first + i, columns - 1u)));
    }
    EACH_IN_BLOCK(i) if (first + i < columns) put(row, first + i, values[i]);
}

// There are no more columns than rows.
void eliminate(uint rows, uint columns) {
    for (uint j = 0u; j < columns; j++) {
        Real largest = -1.0;
        uint pivot = j, done = BLOCK > 1u ? j / BLOCK * BLOCK : 0u;  // steps that its block has had
        if (done == j && j > 0u) SHARED_OUT(i, j, rows) reduce_block(i, j, columns);
        SHARED_OUT(i, j, rows) {
            Complex value = reduced(i, j, done, j);
            Real size = abs(value.re) + abs(value.im);
            put(i, j, value);
            if (size > largest) largest = size, pivot = i;
        }
        team_max_at(largest, pivot);
        if (pivot != j && LANE == 0u) exchange(j, pivot);
        SHARED_OUT(column, 0u, columns) {
            Complex upper = at(j, column), lower = at(pivot, column);
            put(pivot, column, upper);
            put(j, column, lower);
        }
        sync();
        Complex corner = at(j, j);
        SHARED_OUT(column, j + 1u, columns) put(j, column, reduced(j, column, column < done + BLOCK ? done : 0u, j));
        if (!is_zero(corner)) SHARED_OUT(i, j + 1u, rows) put(i, j, over(at(i, j), corner));
        sync();
    }
}

#endif
