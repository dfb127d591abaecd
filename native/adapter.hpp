// A physical device: what it can do, and how to open it with all that enabled.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "calls.hpp"

namespace vkops {

struct Adapter {
    explicit Adapter(vk::PhysicalDevice physical);

    vk::Device open() const;

    // The fields of Fragment, in vkops/_capabilities.py.
    using Fragment = std::tuple<std::array<uint32_t, 3>, std::array<std::string, 4>,
                                std::tuple<bool, bool, uint32_t>>;

    vk::PhysicalDevice physical;
    std::string name, kind;
    std::optional<uint32_t> queue_family;  // none if the device cannot run our shaders
    bool queue_draws = false;
    uint32_t timestamp_bits = 0;
    float timestamp_nanoseconds = 0;
    std::set<std::string> features;
    std::map<std::string, uint64_t> limits, chip;
    std::vector<Fragment> fragments;
};

}  // namespace vkops
