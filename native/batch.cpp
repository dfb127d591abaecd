#include "batch.hpp"

namespace vkops {

Batch::Batch(std::shared_ptr<Context> context) : context_(context) {
    checked([&] {
        sequence_ = std::make_shared<kp::Sequence>(context->physical, context->device,
                                                   context->queue, *context->adapter.queue_family);
    });
    fence_ = context->device->createFence({});
}

Batch::~Batch() {
    sequence_.reset();
    for (vk::DescriptorPool pool : pools_) context_->device->destroy(pool);
    destroy_fence(*context_->device, fence_);
}

void Batch::record(std::shared_ptr<kp::OpBase> operation) {
    sequence_->record(std::move(operation));
    size_++;
}

vk::DescriptorSet Batch::take_set(uint32_t bindings) {
    constexpr uint32_t kSetsPerPool = 32;
    Sets& sets = sets_.at(bindings);
    if (sets.used == sets.all.size()) {
        vk::DescriptorPoolSize size(vk::DescriptorType::eStorageBuffer, kSetsPerPool * bindings);
        pools_.push_back(context_->device->createDescriptorPool({{}, kSetsPerPool, size}));
        std::vector layouts(kSetsPerPool, context_->set_layouts[bindings]);
        auto fresh = context_->device->allocateDescriptorSets({pools_.back(), layouts});
        sets.all.insert(sets.all.end(), fresh.begin(), fresh.end());
    }
    return sets.all[sets.used++];
}

void Batch::clear() {
    sequence_->clear();
    for (Sets& sets : sets_) sets.used = 0;
    size_ = 0, reports = false;
}

void Batch::submit() {
    context_->device->resetFences(fence_);
    if (sequence_->isRecording()) {
        if (context_->maps_tensors || reports) record(std::make_shared<OpBarrier>(true));
        sequence_->end();
    }
    lend_fence(fence_);
    checked([&] { sequence_->evalAsync(); });
}

bool Batch::wait(uint64_t nanoseconds) const {
    return context_->device->waitForFences(fence_, true, nanoseconds) == vk::Result::eSuccess;
}

// Kompute marks a sequence idle even after a time-out, so it is told to wait only when done.
void Batch::finish() {
    checked([&] { sequence_->evalAwait(); });
}

}  // namespace vkops
