// What every product kernel is told. All of them compute, for each batch,
//     out[row, column] = finish(sum over k < depth of x[row, k] * w[column, k])
// and a geometry (matrix.glsl or window.glsl) says where those elements are.
//
// Macros: WINDOW picks the geometry. FLOATS sums in float32, else in int32. PACKED multiplies
// four bytes a word, with weights from pack.comp, and DOT_PRODUCT does so in one instruction.
// CHAINED runs elementwise steps on the results.
#extension GL_EXT_control_flow_attributes : require
#if DOT_PRODUCT
#extension GL_EXT_integer_dot_product : require
#endif

#include "divide.glsl"
#include "grid.glsl"
#include "products_codes.glsl"
#include "types.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint WORKGROUP = 1;
layout(constant_id = 1) const uint X_TYPE = TYPE_FLOAT32;
layout(constant_id = 2) const uint W_TYPE = TYPE_FLOAT32;
layout(constant_id = 3) const uint LANES = 4;  // elements in a vector, the unit of loading
layout(constant_id = 4) const uint X_ACCESS = ACCESS_VECTORS;
layout(constant_id = 5) const uint W_ACCESS = ACCESS_VECTORS;
layout(constant_id = 6) const bool W_ACROSS = false;  // w is contiguous along columns, not along k
layout(constant_id = 27) const bool OVERRUNS = true;  // loads may start at or past the depth
layout(constant_id = 31) const uint X_ALIGNMENT = 1;  // in bytes, of shifted vectors
layout(constant_id = 32) const uint W_ALIGNMENT = 1;
layout(constant_id = 33) const bool WIDE_LOADS = false;  // a CPU pays for each word of a vector
layout(constant_id = 34) const bool BATCHED = true;

layout(push_constant) uniform Parameters {
    uint batches, rows, columns, depth;
    uint split_depth;        // how much of the depth one workgroup sums
    uint sums_start;         // in vectors: where packed weights end and their sums begin
    uint multipliers_start;  // in vectors
    uint zero_points;        // x's and w's in a byte each, then the output's in 16 bits
    uvec2 multiplier;        // unless there is one per channel
    uint low, high;          // the clamp: the bits of two floats or two ints
#if WINDOW
    uvec2 image, result;  // pairs are (height, width)
    uvec2 stride, padding;
    uvec2 spread;  // the dilation; for a transposed convolution, the whole window's size
    Divisor channels, taps_across, rows_down, rows_across;
    uint window_width, strips;
#else
    uvec2 starts, pitches, inner_strides, outer_strides;  // x's and w's, where they are STRIDED
    uint bias_row_stride, bias_column_stride, bias_batch_stride;
    uint batch_axes;  // a byte each for x, w and the bias, with a bit for its axes; then their count
    uint batch_sizes[8];  // innermost first
#endif
};

#define PLAIN_INTEGERS (!FLOATS && !PACKED)
#define TAKES_WEIGHTS (FLOATS && !WINDOW)  // whether w may be quantized while x is not

#if FLOATS
#define Quad vec4  // the sums of four neighbouring columns
#define quad_from_bits uintBitsToFloat
#define bits_of_quad floatBitsToUint
#else
#define Quad ivec4
#define quad_from_bits ivec4
#define bits_of_quad uvec4
#endif

uint ceil_div(uint value, uint by) { return (value + by - 1u) / by; }

// Returns n modulo `size`, and leaves the quotient in n.
uint peel(inout uint n, uint size) {
    uint whole = n;
    n /= size;
    return whole - n * size;
}

int zero_point(uint byte, uint type) { return int(lane_of(zero_points, byte, type)); }

// Elements that follow one another in a buffer from `start` on, of which those from `begin` up to
// `end` exist. None does where a tap falls in the padding.
struct Run {
    uint start, begin, end;
};

Run run_of(uint start, uint position, uint end) { return Run(start, 0u, end - min(position, end)); }

// A count that the compiler knows spares it the masking.
Run run_to_depth(uint start, uint k, uint access) {
    return !OVERRUNS && access == ACCESS_VECTORS ? Run(start, 0u, LANES) : run_of(start, k, depth);
}

// Where a row of the output starts, and its bias.
struct Place {
    bool exists;
    uint start;
    uint bias;  // only with BIAS_BY_ROW
};

#if WINDOW
#include "window.glsl"
#else
#include "matrix.glsl"
#endif
