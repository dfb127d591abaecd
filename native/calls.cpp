#include "calls.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <span>

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

namespace vkops {
namespace {

using Table = vk::detail::DispatchLoaderDynamic;

struct {
    std::string function;
    VkResult result;
    std::atomic<int> skip, count;

    bool strikes(const char* name) {
        if (count <= 0 || function != name) return false;
        return skip-- <= 0 && count-- > 0;
    }
} fault;

Table driver;  // the entries as the loader gave them
bool forked = false;
thread_local bool checking = false;
thread_local VkResult noted_result = VK_SUCCESS;
thread_local const char* noted_function = "";
thread_local VkFence lent_fence = VK_NULL_HANDLE;
thread_local VkBuffer last_buffer = VK_NULL_HANDLE;
thread_local VkDeviceMemory last_memory = VK_NULL_HANDLE;

// An entry that notes its failure inside checked(). After one, later entries do not reach the
// driver, for Kompute would pass them handles that were never created.
template <auto entry, typename = std::remove_reference_t<decltype(driver.*entry)>>
struct Watched;

template <auto entry, typename... Arguments>
struct Watched<entry, VkResult (*)(Arguments...)> {
    static inline const char* name;

    static VkResult call(Arguments... arguments) {
        if (noted_result != VK_SUCCESS) return noted_result;
        VkResult result = fault.strikes(name) ? fault.result : (driver.*entry)(arguments...);
        if (result < VK_SUCCESS && checking) noted_result = result, noted_function = name;
        return result;
    }

    static void install(const char* function) {
        name = function;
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
    // vulkan.hpp throws for these by itself. They are here so that tests can make them fail.
    WATCH(vkEnumeratePhysicalDevices), WATCH(vkCreateDevice), WATCH(vkCreateFence);
    WATCH(vkResetFences), WATCH(vkBeginCommandBuffer), WATCH(vkEndCommandBuffer);
    WATCH(vkCreateQueryPool), WATCH(vkGetQueryPoolResults);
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
        return *fence ? VK_SUCCESS : WATCHED(vkCreateFence)::call(device, info, allocator, fence);
    };
    table.vkDestroyFence = [](VkDevice, VkFence, const VkAllocationCallbacks*) {};

    // These return nothing, so Kompute reaches them even after a failure.
    table.vkGetBufferMemoryRequirements = [](VkDevice device, VkBuffer buffer,
                                             VkMemoryRequirements* needs) {
        *needs = {1, 1, ~0u};
        if (buffer) driver.vkGetBufferMemoryRequirements(device, buffer, needs);
    };
    table.vkFreeCommandBuffers = [](VkDevice device, VkCommandPool pool, auto... rest) {
        if (pool) driver.vkFreeCommandBuffers(device, pool, rest...);
    };
    table.vkUpdateDescriptorSets = [](auto... arguments) {
        if (noted_result == VK_SUCCESS) driver.vkUpdateDescriptorSets(arguments...);
    };
}

}  // namespace

vk::Instance open_instance(const std::string& loader_path) {
    void* loader = dlopen(loader_path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!loader) throw Error("DeviceError", dlerror());
    void* entry = dlsym(loader, "vkGetInstanceProcAddr");
    if (!entry) throw Error("DeviceError", loader_path + " is not a Vulkan loader");
    Table& table = VULKAN_HPP_DEFAULT_DISPATCHER;
    table = {};
    table.init(reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry));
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

void checked(const std::function<void()>& calls) {
    std::exception_ptr thrown;
    checking = true;
    try {
        calls();
    } catch (const std::exception&) {
        thrown = std::current_exception();
    }
    checking = false;
    vk::detail::resultCheck(vk::Result(std::exchange(noted_result, VK_SUCCESS)), noted_function);
    if (thrown) std::rethrow_exception(thrown);
}

bool is_out_of_memory(const vk::SystemError& error) {
    return error.code() == vk::Result::eErrorOutOfDeviceMemory ||
           error.code() == vk::Result::eErrorOutOfHostMemory ||
           error.code() == vk::Result::eErrorTooManyObjects;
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

int inject_fault(const std::string& function, int result, int count, int skip) {
    const int left = fault.count.exchange(0);
    fault.function = function, fault.result = VkResult(result), fault.skip = skip;
    fault.count = count;
    return left;
}

bool is_forked() { return forked; }

void refuse_if_forked() {
    if (forked) {
        throw Error("DeviceError",
                    "Vulkan cannot be used in a child forked after its parent used vkops; start "
                    "workers with multiprocessing.get_context(\"spawn\")");
    }
}

}  // namespace vkops
