// The geometry of a convolution as an implicit product. A row is an output pixel, a column is an
// output channel, k runs over (tap, input channel), and a batch is a group.
//
// In a transposed convolution, a batch is a phase: the output pixels that are equal modulo the
// stride. They share the taps that reach them, so no work is spent on the other taps.

layout(constant_id = 7) const bool CHANNELS_FIRST = false;
layout(constant_id = 8) const bool TRANSPOSED = false;
layout(constant_id = 26) const bool MULTIPLIED = false;  // depthwise, several outputs an input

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

uint group_count() { return TRANSPOSED ? 1u : batches; }
uint pixel_step() { return CHANNELS_FIRST ? 1u : group_count() * channels.value; }
uint channel_step() { return CHANNELS_FIRST ? image.x * image.y : 1u; }
uint output_step() { return CHANNELS_FIRST ? result.x * result.y : 1u; }
uint bias_step() { return 1u; }

Batch batch_at(uint index) {
    if (!TRANSPOSED) return Batch(index, index, index, uvec2(0), uvec2(0), -padding);
    uint down = index, right = peel(down, min(stride.y, result.y));
    uvec2 pixel = uvec2(down, right);
    uvec2 origin = (pixel + padding) / stride;
    uvec2 tap = pixel + padding - origin * stride;
    uvec2 phases = min(stride, spread);  // the others have no taps, so any weights will do
    uvec2 phase = min(tap, phases - 1u);
    return Batch(index, 0u, phase.x * phases.y + phase.y, pixel, tap, origin);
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
    return run_of(row.start + step, channel, mix(0u, channels.value, wanted && inside));
}

Run x_run(Batch batch, Row row, uint k) {
    bool wanted = k < depth;
    uint channel = peel(k, channels);
    uvec2 tap = tap_at(k);
    if (!TRANSPOSED) return pixel_run(row, tap * spread, channel, wanted);
    bool in_window = all(lessThan(batch.first_tap + tap * stride, spread));
    return pixel_run(row, -tap, channel, wanted && in_window);
}

Run w_run(Batch batch, uint column, uint k) {
    if (!TRANSPOSED) return run_to_depth((batch.w * columns + column) * depth + k, k, W_ACCESS);
    bool wanted = k < depth;
    uint channel = peel(k, channels);
    uvec2 tap = batch.first_tap + tap_at(k) * stride;
    bool in_window = all(lessThan(tap, spread));
    uint start = ((column * spread.x + tap.x) * spread.y + tap.y) * channels.value + channel;
    return run_of(start, channel, mix(0u, channels.value, wanted && in_window));
}

Place place_of(Batch batch, uint row) {
    bool exists = row < rows;
    uint first = batch.group * columns, all_columns = group_count() * columns;
    if (!TRANSPOSED && !CHANNELS_FIRST) return Place(exists, row * all_columns + first, first);
    uvec2 pixel = batch.first_pixel + peel_pixel(row) * (TRANSPOSED ? stride : uvec2(1));
    bool inside = all(lessThan(pixel, result));
    uint start = row * result.x * result.y * all_columns + first * output_step();
    start += (pixel.x * result.y + pixel.y) * (CHANNELS_FIRST ? 1u : all_columns);
    return Place(exists && inside, start, first);
}
