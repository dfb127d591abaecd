#version 450
// One pass of a Fourier transform: a workgroup transforms LINES lines of LENGTH points. The first
// stage reads the source and the last writes the result. Between them each butterfly writes back the
// places of shared memory that it read. See docs/internals/fourier.md.
#extension GL_EXT_control_flow_attributes : require
#include "vector.glsl"
#include "complex.glsl"
#include "divide.glsl"
#include "fft_codes.glsl"
#include "grid.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint LINES = 1;
layout(constant_id = 2) const uint RADIX_0 = 1;
layout(constant_id = 3) const uint RADIX_1 = 1;
layout(constant_id = 4) const uint RADIX_2 = 1;
layout(constant_id = 5) const uint RADIX_3 = 1;
layout(constant_id = 6) const uint RADIX_4 = 1;
layout(constant_id = 7) const uint RADIX_5 = 1;
layout(constant_id = 8) const uint SLOTS = 1;
layout(constant_id = 9) const bool SPREADS = false;       // its slots over the banks of shared memory
layout(constant_id = 10) const bool LOADS_ACROSS = false;  // whether neighbours in memory are of different lines
layout(constant_id = 11) const bool STORES_ACROSS = false;
layout(constant_id = 12) const bool REAL_SOURCE = false;
layout(constant_id = 13) const bool HALF_SOURCE = false;  // the rest is its mirror image, conjugated
layout(constant_id = 14) const bool REAL_RESULT = false;
layout(constant_id = 15) const bool PADS = false;
layout(constant_id = 16) const bool HAS_NEXT_PASS = false;
layout(constant_id = 17) const bool WEIGHS_SOURCE = false;
layout(constant_id = 18) const bool WEIGHS_RESULT = false;
layout(constant_id = 19) const bool CONVOLVES = false;  // multiplies by a filter, and transforms again
layout(constant_id = 20) const bool HERMITIAN_RESULT = false;  // its frequencies 0 and `middle` are real

// The length of the transforms that are left at each stage.
const uint SPAN_5 = RADIX_5, SPAN_4 = SPAN_5 * RADIX_4, SPAN_3 = SPAN_4 * RADIX_3;
const uint SPAN_2 = SPAN_3 * RADIX_2, SPAN_1 = SPAN_2 * RADIX_1, LENGTH = SPAN_1 * RADIX_0;

#ifdef DOUBLES
#define Stored Vector
#define real_of double_of
Complex from_stored(Vector z) { return Complex(double_of(to_words(z).xy), double_of(to_words(z).zw)); }
Vector to_stored(Complex z) { return to_vector(uvec4(bits_of(z.re), bits_of(z.im))); }
#else
#define Stored Pair
#define real_of(words) uintBitsToFloat(words.x)
Complex from_stored(Pair z) { return Complex(uintBitsToFloat(from_pair(z).x), uintBitsToFloat(from_pair(z).y)); }
Pair to_stored(Complex z) { return to_pair(floatBitsToUint(vec2(z.re, z.im))); }
#endif

layout(binding = 0) restrict readonly buffer Source { Stored source[]; };
layout(binding = 1) writeonly buffer Result { Stored result[]; };
layout(binding = 2) writeonly buffer RealResult { Real real_result[]; };  // the same memory
layout(binding = 3) restrict readonly buffer Table { Stored table[]; };   // LENGTH roots, and then the others

layout(push_constant) uniform Push {
    // A tensor is [outer, axis, inner]. The source's axis is [LENGTH, left, done], and the result's
    // [left, LENGTH, done], where `done` is the product of the earlier passes' lengths.
    Divisor inner, done, left;
    uvec2 scale;
    uint lines, source_length, result_length, middle;
    uint points, given;            // of the whole transform, and those that the source has
    uint source_sign, result_sign;  // 1 conjugates
    uint fine_roots, coarse_roots, source_weights, result_weights, filter_weights;  // places in the table
};

shared Stored slots[SLOTS];

Complex root(uint k) { return from_stored(table[k]); }

#include "butterflies.glsl"

Complex conjugate_if(bool condition, Complex z) { return Complex(z.re, condition ? -z.im : z.im); }

// A root of LENGTH * left, from two short tables.
Complex long_root(uint k) {
    return times(root(fine_roots + k % FFT_FINE_ROOTS), root(coarse_roots + k / FFT_FINE_ROOTS));
}

// Multiplies value k by root(start + k * step). Products of two roots save most of the loads.
void twiddle(uint radix, uint start, uint step, bool is_long) {
    uint rows = first_factor(radix);
    Complex low[LARGEST_RADIX], high;
    EACH(row, uint(!is_long), rows) low[row] = is_long ? long_root(start + row * step) : root(row * step);
    EACH(column, 0u, radix / rows) {
        if (column > 0u) high = is_long ? long_root(column * rows * step) : root(column * rows * step);
        EACH(row, 0u, rows) {
            uint k = column * rows + row;
            if (row > 0u || is_long) v[k] = times(v[k], low[row]);
            if (column > 0u) v[k] = times(v[k], high);
        }
    }
}

// Where a line's point 0 is: along the axis, and in memory.
struct Line {
    uint left, source_along, result_along, source_at, result_at;
};

Line line_of(uint number) {
    if (!LOADS_ACROSS) return Line(0u, 0u, 0u, number * source_length, number * result_length);
    uint at_inner = peel(number, inner), at_done = peel(number, done), at_left = peel(number, left);
    uint from = at_left * done.value + at_done, to = at_left * LENGTH * done.value + at_done;
    uint source_at = (number * source_length + from) * inner.value + at_inner;
    return Line(at_left, from, to, source_at, (number * result_length + to) * inner.value + at_inner);
}

// Of point `first + ahead`. `ahead` is a constant, so most of the work is shared.
Complex loaded(Line line, uint first, uint ahead) {
    uint gap = LOADS_ACROSS ? left.value * done.value : 1u, step = LOADS_ACROSS ? gap * inner.value : 1u;
    uint whole = line.source_along + first * gap + ahead * gap, at = line.source_at + first * step + ahead * step;
    uint along = HALF_SOURCE ? min(whole, points - whole) : whole;
    bool is_given = !PADS || along < given && whole < points;
    at = is_given ? at - (whole - along) * inner.value : 0u;
    Complex z = from_stored(source[REAL_SOURCE ? at / 2u : at]);
    if (REAL_SOURCE) z = REAL(at % 2u == 0u ? z.re : z.im);
    else z = conjugate_if((source_sign == 1u) != (along != whole), z);
    if (HALF_SOURCE) z.im = along == 0u || 2u * along == points ? Real(0) : z.im;
    if (WEIGHS_SOURCE) z = times(z, conjugate(root(source_weights + min(whole, points - 1u))));
    return Complex(is_given ? z.re : Real(0), is_given ? z.im : Real(0));
}

void store(Line line, uint first, uint ahead, Complex z) {
    uint gap = STORES_ACROSS ? done.value : 1u, step = STORES_ACROSS ? gap * inner.value : 1u;
    uint along = line.result_along + first * gap + ahead * gap, at = line.result_at + first * step + ahead * step;
    if (PADS && along >= result_length) return;
    if (WEIGHS_RESULT) z = times(z, root(result_weights + along));
    Complex factors = conjugate_if(result_sign == 1u, Complex(real_of(scale), real_of(scale)));
    if (!HAS_NEXT_PASS) z = Complex(z.re * factors.re, z.im * factors.im);
    if (HERMITIAN_RESULT && (along == 0u || along == middle)) z.im = 0.0;
    if (REAL_RESULT) real_result[at] = z.re;
    else result[at] = to_stored(z);
}

uint spread(uint at) { return at ^ (at >> 4 ^ at >> 8) & 15u; }

// For a power of two the parts have no bit in common, so each can be spread alone.
uint slot(uint line, uint first, uint ahead) {
    uint at = LOADS_ACROSS ? first * LINES + line : line * LENGTH + first, further = LOADS_ACROSS ? ahead * LINES : ahead;
    if (!SPREADS) return at + further;
    return (LENGTH & LENGTH - 1u) == 0u ? spread(at) ^ spread(further) : spread(at + further);
}

// Where the stages leave frequency k: its digits are reversed.
uint place_of(uint k) {
    uint place = 0u;
#define DIGIT(radix, span) place += k % radix * span, k /= radix;
    DIGIT(RADIX_0, SPAN_1) DIGIT(RADIX_1, SPAN_2) DIGIT(RADIX_2, SPAN_3) DIGIT(RADIX_3, SPAN_4) DIGIT(RADIX_4, SPAN_5)
    return place;
}

// On the way back a stage is the transpose of what it was, so it takes digits that are reversed.
void stage(uint radix, uint span, bool is_back) {
    uint stride = span / radix, each = LENGTH / radix;
    bool is_first = span == LENGTH, is_last = stride == 1u;
    bool loads = is_first && !is_back, stores = CONVOLVES ? is_first && (is_back || is_last) : is_last;
    bool is_across = stores ? STORES_ACROSS : LOADS_ACROSS;
    if (!loads) barrier();
    for (uint item = gl_LocalInvocationID.x; item < LINES * each; item += WORKGROUP) {
        uint own = is_across ? item % LINES : item / each, number = is_across ? item / LINES : item % each;
        uint start = is_last ? place_of(number) : number / stride * span + number % stride;
        if (flat_workgroup() * LINES + own >= lines) continue;
        Line line = line_of(flat_workgroup() * LINES + own);
        EACH(k, 0u, radix) v[k] = loads ? loaded(line, start, k * stride) : from_stored(slots[slot(own, start, k * stride)]);
        if (!is_back) butterfly(radix);
        if (!is_last) twiddle(radix, 0u, number % stride * (LENGTH / span), false);
        if (is_last && HAS_NEXT_PASS) twiddle(radix, line.left * number, line.left * each, true);
        if (is_last && CONVOLVES) EACH(k, 0u, radix) v[k] = conjugate(times(v[k], root(filter_weights + number + k * each)));
        if (is_back || is_last && CONVOLVES) butterfly(radix);
        EACH(k, 0u, radix) {
            if (stores) store(line, number, k * each, v[k]);
            else slots[slot(own, start, k * stride)] = to_stored(v[k]);
        }
    }
}

#define FORTH(radix, span) if (radix > 1u) stage(radix, span, false);
#define BACK(radix, span) if (CONVOLVES && span > radix) stage(radix, span, true);

void main() {
    stage(RADIX_0, LENGTH, false);
    FORTH(RADIX_1, SPAN_1) FORTH(RADIX_2, SPAN_2) FORTH(RADIX_3, SPAN_3) FORTH(RADIX_4, SPAN_4) FORTH(RADIX_5, SPAN_5)
    BACK(RADIX_4, SPAN_4) BACK(RADIX_3, SPAN_3) BACK(RADIX_2, SPAN_2) BACK(RADIX_1, SPAN_1) BACK(RADIX_0, LENGTH)
}
