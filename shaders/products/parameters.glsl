// What every product kernel is told. All of them compute, for each batch,
//     out[row, column] = finish(sum over k < depth of x[row, k] * w[column, k])
// and a geometry (matrix.glsl or window.glsl) says where those elements are.
//
// Macros: WINDOW picks the geometry. FLOATS sums in float32, else in int32. PACKED multiplies
// four bytes a word, with weights from pack.comp, and DOT_PRODUCT does so in one instruction.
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
#else
    uint bias_row_stride, bias_column_stride, bias_batch_stride;
    uint x_axes, w_axes, bias_axes;  // a bit for each batch axis that the operand has
    uint batch_rank;
    uint batch_sizes[8];  // innermost first
#endif
};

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

// Elements that follow one another in a buffer. None, where a tap falls in the padding.
struct Run {
    uint start;
    uint count;
};

Run run_of(uint start, uint position, uint end) { return Run(start, end - min(position, end)); }

// A count that the compiler knows spares it the masking.
Run run_to_depth(uint start, uint k, uint access) {
    return !OVERRUNS && access == ACCESS_VECTORS ? Run(start, LANES) : run_of(start, k, depth);
}

// Where a row of the output starts, and its bias.
struct Place {
    bool exists;
    uint start;
    uint bias;
};

#if WINDOW
#include "window.glsl"
#else
#include "matrix.glsl"
#endif
