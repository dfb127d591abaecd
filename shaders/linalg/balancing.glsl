// The steps of eig.comp that round nothing: permutations, and scaling by powers of two.

void swap_elements(uvec2 first, uvec2 second) {
    Complex was = at(first.x, first.y);
    put(first.x, first.y, at(second.x, second.y));
    put(second.x, second.y, was);
}

// A row with nothing beside the diagonal goes last, and such a column first. Its eigenvalue is exact.
void isolate() {
    bool by_rows = phase == ISOLATING_ROWS;
    Real found = 0.0;
    SHARED_OUT(line, low, end) {
        uint other = low;
        while (other < end && (other == line || is_zero(by_rows ? at(line, other) : at(other, line)))) other++;
        if (other == end) found = max(found, Real(by_rows ? line + 1u : end - line));
    }
    uint distance = uint(team_max(found));
    if (distance == 0u) {
        enter(phase + 1u, low);
        return;
    }
    uint from = by_rows ? distance - 1u : end - distance, to = by_rows ? --end : low++;
    SHARED_OUT(column, 0u, side) swap_elements(uvec2(from, column), uvec2(to, column));
    sync();
    SHARED_OUT(row, 0u, TRANSFORMED_ROWS) swap_elements(uvec2(row, from), uvec2(row, to));
}

// Evens out one row and its column. `mark` says whether this sweep has changed any.
void balance() {
    if (index >= end) {
        if (mark == 0u || ++tries == EIG_BALANCING_SWEEPS) enter(SCALING, 0u);
        else index = low, mark = 0u;
        return;
    }
    Real down = 0.0, across = 0.0;
    SHARED_OUT(other, low, end) down += size_at(other, index), across += size_at(index, other);
    down = team_sum(down), across = team_sum(across);
    int exponent = (moderate_exponent(across) - moderate_exponent(down)) / 2;
    Real up = power_of_two(exponent), back = power_of_two(-exponent);
    if (down * up + across * back < 0.95 * (down + across)) {
        SHARED_OUT(row, 0u, TRANSFORMED_ROWS) if (row != index) put(row, index, scaled(at(row, index), up));
        SHARED_OUT(column, 0u, side) if (column != index) put(index, column, scaled(at(index, column), back));
        mark = 1u;
    }
    index++;
}

void scale_to_one() {
    SHARED_OUT(column, 0u, side) for (uint row = 0u; row < side; row++) norm = max(norm, size_at(row, column));
    norm = team_max(norm);
    SHARED_OUT(column, 0u, side) for (uint row = 0u; row < side; row++) put(row, column, scaled(at(row, column), to_one(norm)));
    enter(REDUCING, end);
}
