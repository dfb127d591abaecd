// The geometry of a convolution as an implicit product. A row is an output pixel, a column is an
// output channel, k runs over (tap, input channel), and a batch is a group.
//
// In a transposed convolution, a batch is a phase of a group: the output pixels that are equal
// modulo the stride. They share the taps that reach them, so no work is spent on the other taps.

layout(constant_id = 7) const bool CHANNELS_FIRST = false;
layout(constant_id = 8) const bool TRANSPOSED = false;
layout(constant_id = 26) const bool MULTIPLIED = false;  // depthwise, several outputs an input
// Whether the pixels under a row of the window are one run, padded to taps_across elements.
layout(constant_id = 35) const bool JOINED = false;
// A transposed convolution has no push constants left for these.
layout(constant_id = 101) const bool GROUPED = false;
layout(constant_id = 102) const uint DILATION_DOWN = 1;
layout(constant_id = 103) const uint DILATION_ACROSS = 1;
layout(constant_id = 104) const uint COMMON_DOWN = 1;  // the dilation's common factor with the stride
layout(constant_id = 105) const uint COMMON_ACROSS = 1;
const bool BIAS_BY_ROW = false, X_ACROSS = CHANNELS_FIRST;

struct Batch {
    uint index, group;
    uint w;  // which matrix of packed weights
    uvec2 first_pixel, first_tap;
    uvec2 origin;  // the input pixel under the first tap of the first pixel
};

struct Row {
    uint start;
    uvec2 corner;  // wraps round, where it is in the padding above or to the left
};

// From one tap of a phase to the next, in the window and backwards in the input.
uvec2 tap_step() { return stride / uvec2(COMMON_DOWN, COMMON_ACROSS); }
uvec2 input_step() { return uvec2(DILATION_DOWN, DILATION_ACROSS) / uvec2(COMMON_DOWN, COMMON_ACROSS); }
uint phase_count() { return TRANSPOSED ? min(stride.x, result.x) * min(stride.y, result.y) : 1u; }
uint group_count() { return GROUPED ? batches / phase_count() : 1u; }
uint pixel_step() { return CHANNELS_FIRST ? 1u : group_count() * channels.value; }
uint channel_step() { return CHANNELS_FIRST ? image.x * image.y : 1u; }
uint output_step() { return CHANNELS_FIRST ? result.x * result.y : 1u; }
uint bias_start(Batch batch) { return batch.group * columns; }
uint bias_step() { return 1u; }

// The first tap that lands `phase` past a multiple of the stride, or one past the window.
uint first_tap_of(uint phase, uint axis, uint dilation) {
    uint tap = 0u;
    while (tap < spread[axis] && tap * dilation % stride[axis] != phase) tap++;
    return tap;
}

Batch batch_at(uint index) {
    if (!TRANSPOSED) return Batch(index, index, index, uvec2(0), uvec2(0), -padding);
    uint group = GROUPED ? index / phase_count() : 0u;
    uint down = index - group * phase_count(), right = peel(down, min(stride.y, result.y));
    uvec2 pixel = uvec2(down, right);
    uvec2 origin = (pixel + padding) / stride;
    uvec2 tap = pixel + padding - origin * stride;
    if ((DILATION_DOWN | DILATION_ACROSS) != 1u) {
        tap = uvec2(first_tap_of(tap.x, 0u, DILATION_DOWN), first_tap_of(tap.y, 1u, DILATION_ACROSS));
        origin -= tap * uvec2(DILATION_DOWN, DILATION_ACROSS) / stride;
    }
    uvec2 phases = min(tap_step(), spread);  // the others have no taps, so any weights will do
    uvec2 phase = min(tap, phases - 1u);
    return Batch(index, group, (group * phases.x + phase.x) * phases.y + phase.y, pixel, tap, origin);
}

// Returns the row's position, and leaves its image in `row`.
uvec2 peel_pixel(inout uint row) {
    uint right = peel(row, rows_across);
    return uvec2(peel(row, rows_down), right);
}

uvec2 tap_at(uint index) {
    uint right = peel(index, taps_across);
    return uvec2(index, right);
}

Row x_row(Batch batch, uint row) {
    uvec2 corner = batch.origin + peel_pixel(row) * (TRANSPOSED ? uvec2(1) : stride);
    uint start = row * image.x * image.y * group_count() * channels.value;
    start += batch.group * channels.value * channel_step();
    return Row(start + (corner.x * image.y + corner.y) * pixel_step(), corner);
}

// The input channels from `channel` on, `offset` pixels from the row's corner.
Run pixel_run(Row row, uvec2 offset, uint channel, bool wanted) {
    uint step = (offset.x * image.y + offset.y) * pixel_step() + channel * channel_step();
    bool inside = all(lessThan(row.corner + offset, image));
    if (X_ACCESS == ACCESS_VECTORS) return Run(row.start + step, 0u, uint(wanted && inside));
    return run_of(row.start + step, channel, mix(0u, channels.value, wanted && inside));
}

Run joined_run(Row row, uint k, bool wanted) {
    uvec2 tap = tap_at(k) * uvec2(spread.x, 1u);
    int line = int(image.y * channels.value), from = int(row.corner.y * channels.value + tap.y);
    int end = max(min(int(window_width * channels.value - tap.y), line - from), 0);
    bool inside = wanted && row.corner.x + tap.x < image.x && -from < int(LANES);
    return Run(row.start + tap.x * uint(line) + tap.y, uint(max(-from, 0)), mix(0u, uint(end), inside));
}

Run x_run(Batch batch, Row row, uint k) {
    bool wanted = !OVERRUNS && X_ACCESS == ACCESS_VECTORS || k < depth;
    if (JOINED) return joined_run(row, k, wanted);
    uint channel = peel(k, channels);
    uvec2 tap = tap_at(k);
    if (!TRANSPOSED) return pixel_run(row, tap * spread, channel, wanted);
    bool in_window = all(lessThan(batch.first_tap + tap * tap_step(), spread));
    return pixel_run(row, -tap * input_step(), channel, wanted && in_window);
}

Run w_run(Batch batch, uint column, uint k) {
    if (JOINED) {
        uvec2 tap = tap_at(k);
        uint length = window_width * channels.value;
        uint start = (column * divide(depth, taps_across) + tap.x) * length + tap.y;
        return run_of(start, tap.y, mix(0u, length, k < depth));
    }
    if (!TRANSPOSED) return run_to_depth((batch.w * columns + column) * depth + k, k, W_ACCESS);
    bool wanted = k < depth;
    uint channel = peel(k, channels);
    uvec2 tap = batch.first_tap + tap_at(k) * tap_step();
    bool in_window = all(lessThan(tap, spread));
    column += batch.group * columns;
    uint start = ((column * spread.x + tap.x) * spread.y + tap.y) * channels.value + channel;
    return run_of(start, channel, mix(0u, channels.value, wanted && in_window));
}

Place place_of_pixel(Batch batch, uint image_index, uvec2 pixel) {
    uint all_columns = group_count() * columns;
    uint start = image_index * result.x * result.y * all_columns + batch.group * columns * output_step();
    start += (pixel.x * result.y + pixel.y) * (CHANNELS_FIRST ? 1u : all_columns);
    return Place(!TRANSPOSED || all(lessThan(pixel, result)), start, 0u);
}

Place place_of(Batch batch, uint row) {
    bool exists = row < rows;
    if (!TRANSPOSED && !CHANNELS_FIRST) return Place(exists, (row * group_count() + batch.group) * columns, 0u);
    uvec2 pixel = batch.first_pixel + peel_pixel(row) * (TRANSPOSED ? stride : uvec2(1));
    Place place = place_of_pixel(batch, row, pixel);
    return Place(exists && place.exists, place.start, 0u);
}
