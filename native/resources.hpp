// An open device, and the Kompute objects that live on it.
#pragma once

#include <kompute/Algorithm.hpp>
#include <kompute/Tensor.hpp>

#include "adapter.hpp"

namespace vkops {

constexpr uint32_t kMaxBindings = 12;
constexpr uint32_t kPushWords = 32;  // the 128 bytes that every device offers

struct Context {
    explicit Context(const Adapter& adapter);
    ~Context();

    static void wait_for_all();

    // A memory type that buffers can use: its index, its property flags and its heap.
    using MemoryType = std::tuple<uint32_t, uint32_t, uint32_t>;
    std::vector<MemoryType> memory_types() const;
    uint64_t room_in(uint32_t heap) const;  // for the heap of the device's own blocks

    const Adapter adapter;
    const bool addressable;
    uint32_t upload_type = 0;   // of memory that the host's writes reach unaided
    bool maps_tensors = false;  // whether the host reads and writes their memory itself
    PFN_vkGetBufferDeviceAddress get_address = nullptr;
    std::shared_ptr<vk::PhysicalDevice> physical;
    std::shared_ptr<vk::Device> device;
    std::shared_ptr<vk::Queue> queue;
    // By number of bindings. They are defined as Kompute defines its own, which are private, and
    // are therefore compatible with its pipelines.
    std::array<vk::DescriptorSetLayout, kMaxBindings + 1> set_layouts;
    std::array<vk::PipelineLayout, kMaxBindings + 1> pipeline_layouts;
    // Of the blocks that exist, whoever holds them.
    uint64_t device_bytes = 0, device_blocks = 0, staging_bytes = 0;

  private:
    Context(const Adapter& adapter, vk::Device opened);
};

// One allocation: device memory for the pool to divide, or host memory for staging.
struct Block {
    Block(std::shared_ptr<Context> context, uint32_t bytes, uint32_t type, bool staging);
    ~Block();

    std::shared_ptr<Context> context;
    const uint32_t bytes;
    const bool staging;
    std::shared_ptr<kp::Tensor> tensor;
    vk::Buffer buffer;
    vk::DeviceMemory memory;
    uint8_t* mapped = nullptr;
    uint64_t last_use = 0;  // the ticket of the latest submission that touches it
};

struct Region {
    std::shared_ptr<Block> block;
    uint64_t offset = 0, bytes = 0;

    Region part(uint64_t start, uint64_t length) const;
    void invalidate() const;      // makes the device's writes visible in mapped memory
    uint64_t address() const;     // on the device, which must offer addresses
    Region with_address() const;  // a new region that holds this one's address and last byte
    bool operator==(const Region&) const = default;
};

struct Pipeline {
    Pipeline(std::shared_ptr<Block> placeholder, const std::vector<uint32_t>& spirv,
             const std::vector<uint32_t>& constants, uint32_t bindings, Building options);

    // What the driver's compiler says of it, if it was built with `statistics`.
    std::map<std::string, double> statistics() const;
    // Its code in each form that the compiler shows, by name, if it was built with `listing`.
    std::map<std::string, std::string> listings() const;

    std::shared_ptr<Block> placeholder;  // Kompute makes a pipeline only for given tensors
    std::shared_ptr<kp::Algorithm> algorithm;
    vk::Pipeline handle;
};

}  // namespace vkops
