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

// Opens a loader, creates an instance and fills the table from it.
vk::Instance open_instance(const std::string& loader_path);

// Kompute ignores most results, and a call's wrapper cannot throw through its noexcept callers.
// So while `calls` runs, wrappers note the first failure, and this then throws it.
void checked(const std::function<void()>& calls);

bool is_out_of_memory(const vk::SystemError& error);

// Kompute keeps a submission's fence private. This one, once set, is what its next vkCreateFence
// on this thread gets: so we can poll it, and reuse it, as creating one can take 550 us.
void lend_fence(vk::Fence fence);
void destroy_fence(vk::Device device, vk::Fence fence);

// A kp::Tensor whose constructor throws frees nothing. These free the buffer and memory that
// this thread has created since it last forgot them.
void forget_unbound();
void free_unbound(vk::Device device);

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
