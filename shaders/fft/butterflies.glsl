// Fourier transforms of up to 16 values in registers. Every argument but the values is a constant,
// so the loops unroll. The shader defines root(k), which is exp(-2 pi i k / LENGTH).
#ifndef BUTTERFLIES_GLSL
#define BUTTERFLIES_GLSL

#define EACH(i, first, end) [[unroll]] for (uint i = first; i < end; i++)

const uint LARGEST_RADIX = 16u;
Complex v[LARGEST_RADIX];

Complex times_i(Complex a) { return Complex(-a.im, a.re); }

// A radix is this factor times another. Each is 4, a prime or 1.
uint first_factor(uint radix) { return radix % 4u == 0u ? 4u : radix % 2u == 0u ? 2u : radix % 3u == 0u ? 3u : radix; }

void of_two(uint first, uint step) {
    Complex a = v[first], b = v[first + step];
    v[first] = plus(a, b);
    v[first + step] = minus(a, b);
}

void of_four(uint first, uint step) {
    of_two(first, 2u * step);
    of_two(first + step, 2u * step);
    Complex even = v[first], odd = v[first + step], across = v[first + 2u * step], turned = times_i(v[first + 3u * step]);
    v[first] = plus(even, odd);
    v[first + step] = minus(across, turned);
    v[first + 2u * step] = minus(even, odd);
    v[first + 3u * step] = plus(across, turned);
}

// Values j and count - j have the same cosine and opposite sines, which halves the products.
void of_odd(uint count, uint first, uint step) {
    Complex start = v[first], sums[LARGEST_RADIX / 2u], differences[LARGEST_RADIX / 2u];
    uint end = count / 2u + 1u;
    EACH(j, 1u, end) {
        sums[j] = plus(v[first + j * step], v[first + (count - j) * step]);
        differences[j] = minus(v[first + j * step], v[first + (count - j) * step]);
        v[first] = plus(v[first], sums[j]);
    }
    EACH(k, 1u, end) {
        Complex even = start, odd = ZERO;
        EACH(j, 1u, end) {
            uint turn = j * k % count;
            Complex w = root(min(turn, count - turn) * (LENGTH / count));
            even = plus_scaled(even, sums[j], w.re);
            odd = plus_scaled(odd, differences[j], turn < end ? w.im : -w.im);
        }
        v[first + k * step] = plus(even, times_i(odd));
        v[first + (count - k) * step] = minus(even, times_i(odd));
    }
}

void of_factor(uint count, uint first, uint step) {
    if (count == 2u) of_two(first, step);
    else if (count == 4u) of_four(first, step);
    else if (count > 1u) of_odd(count, first, step);
}

void butterfly(uint radix) {
    uint rows = first_factor(radix), columns = radix / rows;
    EACH(column, 0u, columns) of_factor(rows, column, columns);
    if (columns == 1u) return;
    EACH(row, 1u, rows) EACH(column, 1u, columns) {
        uint at = row * columns + column, turn = row * column;
        v[at] = 4u * turn == radix ? negated(times_i(v[at])) : times(v[at], root(turn * (LENGTH / radix)));
    }
    EACH(row, 0u, rows) of_factor(columns, row * columns, 1u);
    Complex found[LARGEST_RADIX] = v;
    EACH(k, 0u, radix) v[k] = found[k % rows * columns + k / rows];
}

#endif
