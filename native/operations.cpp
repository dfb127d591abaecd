#include "operations.hpp"

namespace vkops {

void OpDispatch::record(const vk::CommandBuffer& commands) {
    const Context& context = *dispatch->pipeline->placeholder->context;
    const uint32_t count = dispatch->bindings.size();
    std::array<vk::DescriptorBufferInfo, kMaxBindings> buffers;
    std::array<vk::WriteDescriptorSet, kMaxBindings> writes;
    for (uint32_t i = 0; i < count; i++) {
        buffers[i] =
            vk::DescriptorBufferInfo(regions[i].block->buffer, regions[i].offset, regions[i].bytes);
        writes[i] = {set, i, 0, 1, vk::DescriptorType::eStorageBuffer, nullptr, &buffers[i]};
    }
    context.device->updateDescriptorSets(count, writes.data(), 0, nullptr);

    // Kompute binds the pipeline with its placeholder's descriptors; ours then replace those.
    dispatch->pipeline->algorithm->recordBindCore(commands);
    const vk::PipelineLayout layout = context.pipeline_layouts[count];
    commands.bindDescriptorSets(vk::PipelineBindPoint::eCompute, layout, 0, set, {});
    commands.pushConstants<uint32_t>(layout, vk::ShaderStageFlagBits::eCompute, 0, dispatch->push);
    const auto [x, y] = dispatch->base;
    const auto& grid = dispatch->grid;
    const uint32_t columns = grid.at(0), rows = grid.at(1), layers = grid.size() > 2 ? grid[2] : 1;
    if (x || y) {
        commands.dispatchBase(x, y, 0, columns, rows, layers);
    } else {
        commands.dispatch(columns, rows, layers);
    }
}

void OpCopy::record(const vk::CommandBuffer& commands) {
    commands.copyBuffer(source.block->buffer, target.block->buffer,
                        vk::BufferCopy(source.offset, target.offset, source.bytes));
}

void OpBarrier::record(const vk::CommandBuffer& commands) {
    using Access = vk::AccessFlagBits;
    using Stage = vk::PipelineStageFlagBits;
    constexpr auto stages = Stage::eComputeShader | Stage::eTransfer;
    constexpr auto writes = Access::eShaderWrite | Access::eTransferWrite;
    constexpr auto reads = Access::eShaderRead | Access::eTransferRead;
    constexpr auto by_host = Access::eHostRead | Access::eHostWrite;
    const vk::MemoryBarrier barrier(writes, to_host ? by_host : writes | reads);
    commands.pipelineBarrier(stages, to_host ? Stage::eHost : stages, {}, barrier, {}, {});
}

OpTimestamp::OpTimestamp(std::shared_ptr<Context> context)
    : context(context),
      query(context->device->createQueryPool({{}, vk::QueryType::eTimestamp, 1})) {}

OpTimestamp::~OpTimestamp() { context->device->destroy(query); }

void OpTimestamp::record(const vk::CommandBuffer& commands) {
    commands.resetQueryPool(query, 0, 1);
    commands.writeTimestamp(vk::PipelineStageFlagBits::eBottomOfPipe, query, 0);
}

uint64_t OpTimestamp::ticks() const {
    refuse_if_forked();
    constexpr auto flags = vk::QueryResultFlagBits::e64;
    return context->device->getQueryPoolResult<uint64_t>(query, 0, 1, 8, flags).value;
}

}  // namespace vkops
