#include "calls.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <map>
#include <span>

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

namespace vkops {
namespace {

using Table = vk::detail::DispatchLoaderDynamic;

struct Fault {
    std::atomic<int> remaining = 0;
    VkResult result = VK_SUCCESS;
};

Table driver;  // the entries as the loader gave them
std::map<std::string, Fault*> faults;
bool forked = false;
thread_local VkResult noted_result = VK_SUCCESS;
thread_local const char* noted_function = "";
thread_local VkFence lent_fence = VK_NULL_HANDLE;
thread_local VkBuffer last_buffer = VK_NULL_HANDLE;
thread_local VkDeviceMemory last_memory = VK_NULL_HANDLE;

// An entry that notes its failure. After one, the entries that depend on it do not reach the
// driver, for Kompute would pass them handles that were never created.
template <auto entry, typename = std::remove_reference_t<decltype(driver.*entry)>>
struct Watched;

template <auto entry, typename... Arguments>
struct Watched<entry, VkResult (*)(Arguments...)> {
    static inline Fault fault;
    static inline const char* name;

    static VkResult call(Arguments... arguments) {
        if (noted_result != VK_SUCCESS) return noted_result;
        bool injected = fault.remaining > 0 && fault.remaining-- > 0;
        VkResult result = injected ? fault.result : (driver.*entry)(arguments...);
        if (result < VK_SUCCESS) noted_result = result, noted_function = name;
        return result;
    }

    static void install(const char* function) {
        faults[name = function] = &fault;
        VULKAN_HPP_DEFAULT_DISPATCHER.*entry = call;
    }
};

#define WATCHED(function) Watched<&Table::function>
#define WATCH(function) WATCHED(function)::install(#function)

void watch_results() {
    WATCH(vkCreateBuffer), WATCH(vkAllocateMemory), WATCH(vkBindBufferMemory), WATCH(vkMapMemory);
    WATCH(vkCreateDescriptorPool), WATCH(vkCreateDescriptorSetLayout);
    WATCH(vkAllocateDescriptorSets), WATCH(vkCreateShaderModule), WATCH(vkCreatePipelineLayout);
    WATCH(vkCreatePipelineCache), WATCH(vkCreateComputePipelines), WATCH(vkCreateCommandPool);
    WATCH(vkAllocateCommandBuffers), WATCH(vkQueueSubmit), WATCH(vkWaitForFences);
}

// Kompute takes the first memory type that is host-visible, which is often uncached and then
// many times slower to read. Hide such types when there is a cached one.
void prefer_cached_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
    driver.vkGetPhysicalDeviceMemoryProperties(device, memory);
    constexpr auto cached =
        VK_MEMORY_PROPERTY_HOST_CACHED_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    auto is_cached = [](VkMemoryType type) { return (type.propertyFlags & cached) == cached; };
    std::span types(memory->memoryTypes, memory->memoryTypeCount);
    if (std::ranges::none_of(types, is_cached)) return;
    for (VkMemoryType& type : types) {
        if (!is_cached(type)) type.propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    }
}

void adapt_to_kompute(Table& table) {
    table.vkGetPhysicalDeviceMemoryProperties = prefer_cached_memory;
    table.vkCreateBuffer = [](VkDevice device, const VkBufferCreateInfo* info, auto allocator,
                              VkBuffer* buffer) {
        VkBufferCreateInfo copyable = *info;
        copyable.usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
        VkResult result = WATCHED(vkCreateBuffer)::call(device, &copyable, allocator, buffer);
        last_buffer = *buffer = result == VK_SUCCESS ? *buffer : VK_NULL_HANDLE;
        return result;
    };
    table.vkAllocateMemory = [](VkDevice device, auto info, auto allocator,
                                VkDeviceMemory* memory) {
        VkResult result = WATCHED(vkAllocateMemory)::call(device, info, allocator, memory);
        last_memory = result == VK_SUCCESS ? *memory : VK_NULL_HANDLE;
        return result;
    };
    table.vkCreateCommandPool = [](VkDevice device, const VkCommandPoolCreateInfo* info,
                                   auto... rest) {
        VkCommandPoolCreateInfo resettable = *info;
        resettable.flags |= VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
        return WATCHED(vkCreateCommandPool)::call(device, &resettable, rest...);
    };
    table.vkCreateFence = [](VkDevice device, auto info, auto allocator, VkFence* fence) {
        *fence = std::exchange(lent_fence, VK_NULL_HANDLE);
        return *fence ? VK_SUCCESS : driver.vkCreateFence(device, info, allocator, fence);
    };
    table.vkDestroyFence = [](VkDevice, VkFence, const VkAllocationCallbacks*) {};

    // These return nothing, so Kompute reaches them even after a failure.
    table.vkGetBufferMemoryRequirements = [](VkDevice device, VkBuffer buffer,
                                             VkMemoryRequirements* needs) {
        *needs = {1, 1, ~0u};
        if (buffer) driver.vkGetBufferMemoryRequirements(device, buffer, needs);
    };
    table.vkUpdateDescriptorSets = [](auto... arguments) {
        if (noted_result == VK_SUCCESS) driver.vkUpdateDescriptorSets(arguments...);
    };
}

}  // namespace

vk::Instance open_instance(const std::string& loader_path) {
    void* loader = dlopen(loader_path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!loader) throw vk::InitializationFailedError(dlerror());
    Table& table = VULKAN_HPP_DEFAULT_DISPATCHER;
    table = {};
    table.init(reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr")));
    vk::ApplicationInfo application("vkops", 0, "Kompute", 0, VK_API_VERSION_1_3);
    vk::Instance instance = vk::createInstance(vk::InstanceCreateInfo({}, &application));
    // Filled from the instance, not from a device, the table serves every device.
    table.init(instance);
    driver = table;
    watch_results();
    adapt_to_kompute(table);
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    return instance;
}

void throw_noted_failure() {
    vk::detail::resultCheck(vk::Result(std::exchange(noted_result, VK_SUCCESS)), noted_function);
}

void lend_fence(vk::Fence fence) { lent_fence = fence; }

void destroy_fence(vk::Device device, vk::Fence fence) {
    driver.vkDestroyFence(device, fence, nullptr);
}

void forget_unbound() { last_buffer = VK_NULL_HANDLE, last_memory = VK_NULL_HANDLE; }

void free_unbound(vk::Device device) {
    device.destroyBuffer(last_buffer);
    device.freeMemory(last_memory);
}

void inject_fault(const std::string& function, int result, int count) {
    faults.at(function)->result = VkResult(result);
    faults.at(function)->remaining = count;
}

bool is_forked() { return forked; }

void refuse_if_forked() {
    if (forked) {
        throw vk::InitializationFailedError(
            "Vulkan cannot be used in a forked child; start workers with "
            "multiprocessing.get_context(\"spawn\")");
    }
}

}  // namespace vkops
