// An open device, and the Kompute objects that live on it.
#pragma once

#include <kompute/Algorithm.hpp>
#include <kompute/Tensor.hpp>

#include "adapter.hpp"

namespace vkops {

constexpr uint32_t kMaxBindings = 8;
constexpr uint32_t kPushWords = 32;  // the 128 bytes that every device offers

struct Context {
    explicit Context(const Adapter& adapter);
    ~Context();

    static void wait_for_all();

    const Adapter adapter;
    std::shared_ptr<vk::PhysicalDevice> physical;
    std::shared_ptr<vk::Device> device;
    std::shared_ptr<vk::Queue> queue;
    // By number of bindings. They are defined as Kompute defines its own, which are private, and
    // are therefore compatible with its pipelines.
    std::array<vk::DescriptorSetLayout, kMaxBindings + 1> set_layouts;
    std::array<vk::PipelineLayout, kMaxBindings + 1> pipeline_layouts;
    // Of the blocks that exist, whoever holds them.
    uint64_t device_bytes = 0, device_blocks = 0, mapped_bytes = 0;

  private:
    Context(const Adapter& adapter, vk::Device opened);
};

// One allocation: device memory for the pool to divide, or mapped host memory for staging.
struct Block {
    Block(std::shared_ptr<Context> context, uint32_t bytes, bool mapped);
    ~Block();

    std::shared_ptr<Context> context;
    const uint32_t bytes;
    const bool mapped;
    std::shared_ptr<kp::Tensor> tensor;
    vk::Buffer buffer;
};

struct Region {
    std::shared_ptr<Block> block;
    uint64_t offset = 0, bytes = 0;

    Region part(uint64_t start, uint64_t length) const;
    bool operator==(const Region&) const = default;
};

struct Pipeline {
    Pipeline(std::shared_ptr<Block> placeholder, const std::vector<uint32_t>& spirv,
             const std::vector<uint32_t>& constants, uint32_t bindings);

    std::shared_ptr<Block> placeholder;  // Kompute makes a pipeline only for given tensors
    std::shared_ptr<kp::Algorithm> algorithm;
};

}  // namespace vkops
