// One Kompute sequence, with the fence and descriptor sets that it reuses.
#pragma once

#include <kompute/Sequence.hpp>

#include "operations.hpp"

namespace vkops {

class Batch {
  public:
    explicit Batch(std::shared_ptr<Context> context);
    ~Batch();

    void record(std::shared_ptr<kp::OpBase> operation);
    vk::DescriptorSet take_set(uint32_t bindings);
    void clear();
    size_t size() const { return size_; }

    void submit();
    bool wait(uint64_t nanoseconds) const;  // touches only the fence, so it needs no lock
    void finish();                          // only once wait() has returned true
    bool is_idle() const { return !sequence_->isRunning() && waiters == 0; }

    uint64_t ticket = 0;   // its place in the order of submission
    bool reports = false;  // whether a kernel may write to host memory
    int waiters = 0;       // threads inside wait(), which the fence must not be reset under

  private:
    struct Sets {
        std::vector<vk::DescriptorSet> all;
        size_t used = 0;
    };

    std::shared_ptr<Context> context_;
    std::shared_ptr<kp::Sequence> sequence_;
    vk::Fence fence_;
    std::vector<vk::DescriptorPool> pools_;
    std::array<Sets, kMaxBindings + 1> sets_;
    size_t size_ = 0;
};

}  // namespace vkops
