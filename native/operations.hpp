// The ops that we record in Kompute's sequences. Each keeps alive what the device will touch.
#pragma once

#include <kompute/operations/OpBase.hpp>

#include "resources.hpp"

namespace vkops {

// Which part of which of a program's regions a dispatch binds, and whether it writes there.
using Binding = std::tuple<uint32_t, uint64_t, uint64_t, bool>;

struct Dispatch {
    std::shared_ptr<Pipeline> pipeline;
    std::vector<Binding> bindings;
    std::array<uint32_t, kPushWords> push;
    std::array<uint32_t, 2> base;
    std::vector<uint32_t> grid;  // two sizes, or three
    uint32_t addressed;  // a bit for each binding that the shader reaches through its address
    uint64_t work;       // see Program::most_work
};

struct Operation : kp::OpBase {
    void preEval(const vk::CommandBuffer&) override {}
    void postEval(const vk::CommandBuffer&) override {}
};

struct OpDispatch : Operation {
    void record(const vk::CommandBuffer& commands) override;

    std::shared_ptr<const Dispatch> dispatch;
    std::array<Region, kMaxBindings> regions;
    std::vector<Region> addressed;  // those that `regions` hold only the addresses of
    vk::DescriptorSet set;
};

struct OpCopy : Operation {
    OpCopy(Region source, Region target) : source(source), target(target) {}
    void record(const vk::CommandBuffer& commands) override;

    Region source, target;
};

// Orders all earlier work on the queue, in any sequence, before later work or the host's access.
struct OpBarrier : Operation {
    explicit OpBarrier(bool to_host) : to_host(to_host) {}
    void record(const vk::CommandBuffer& commands) override;

    bool to_host;
};

// Kompute never resets its own timestamp queries, so this op has its own.
struct OpTimestamp : Operation {
    explicit OpTimestamp(std::shared_ptr<Context> context);
    ~OpTimestamp() override;
    void record(const vk::CommandBuffer& commands) override;
    uint64_t ticks() const;

    std::shared_ptr<Context> context;
    vk::QueryPool query;
};

}  // namespace vkops
