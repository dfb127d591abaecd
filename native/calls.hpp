// The process's table of Vulkan calls, which Kompute's calls go through too.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vulkan/vulkan.hpp>

namespace vkops {

// An error in our own words, for the class of vkops._errors that `type` names.
struct Error : std::runtime_error {
    Error(const char* type, const std::string& message) : runtime_error(message), type(type) {}
    const char* type;
};

// Opens a loader or a driver, creates an instance and fills the table from it.
vk::Instance open_instance(const std::string& path);

// Kompute ignores most results, and a call's wrapper cannot throw through its noexcept callers.
// So while `calls` runs, wrappers note the first failure, and this then throws it.
void checked(const std::function<void()>& calls);

bool is_out_of_memory(const vk::SystemError& error);

// Kompute keeps a submission's fence private. This one, once set, is what its next vkCreateFence
// on this thread gets: so we can poll it, and reuse it, as creating one can take 550 us.
void lend_fence(vk::Fence fence);
void destroy_fence(vk::Device device, vk::Fence fence);

// Kompute has no say in these, so set them before it makes a tensor or an algorithm on this thread.
// They then hold the handles that it keeps private.
struct Allocation {
    uint32_t type = 0;
    bool addressable = false;
    vk::Buffer buffer;
    vk::DeviceMemory memory;
};
struct Building {
    bool in_pieces = false;  // its dispatches may start at any workgroup
    bool full_subgroups = false;
    uint32_t subgroup_size = 0;  // or 0 for the device's usual one
    bool statistics = false, listing = false;
    vk::Pipeline pipeline;
};
extern thread_local Allocation allocation;
extern thread_local Building building;

// Every buffer has this usage, and so can live in the same memory types: a bit for each.
vk::BufferUsageFlags buffer_usage(bool addressable);
uint32_t usable_memory_types(vk::Device device, bool addressable);

// For tests: after `skip` more calls of the named function, `count` of them fail with `result`.
// Replaces the previous fault, and returns how many of its calls were still to fail.
int inject_fault(const std::string& function, int result, int count, int skip);

// A forked child has the parent's handles but not its driver's threads.
bool is_forked();
void refuse_if_forked();

// Like make_shared, but a forked child never runs the destructor, which would call the driver.
template <typename T, typename... Arguments>
std::shared_ptr<T> make_resource(Arguments&&... arguments) {
    refuse_if_forked();
    return {new T(std::forward<Arguments>(arguments)...), [](T* resource) {
                if (!is_forked()) delete resource;
            }};
}

}  // namespace vkops
