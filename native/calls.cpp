#include "calls.hpp"

#include <atomic>
#include <string_view>
#include <utility>

#include "system.hpp"

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

namespace vkops {

thread_local Allocation allocation;
thread_local Building building;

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

void adapt_allocations(Table& table) {
    // Kompute searches these for a type, and finds one whatever it asks for. Ours then replaces it.
    table.vkGetPhysicalDeviceMemoryProperties = [](VkPhysicalDevice,
                                                   VkPhysicalDeviceMemoryProperties* memory) {
        *memory = {.memoryTypeCount = VK_MAX_MEMORY_TYPES};
        for (VkMemoryType& type : memory->memoryTypes) type.propertyFlags = ~0u;
    };
    table.vkCreateBuffer = [](VkDevice device, const VkBufferCreateInfo* info, auto allocator,
                              VkBuffer* buffer) {
        VkBufferCreateInfo usable = *info;
        usable.usage = VkBufferUsageFlags(buffer_usage(allocation.addressable));
        VkResult result = WATCHED(vkCreateBuffer)::call(device, &usable, allocator, buffer);
        allocation.buffer = *buffer = result == VK_SUCCESS ? *buffer : VK_NULL_HANDLE;
        return result;
    };
    table.vkAllocateMemory = [](VkDevice device, const VkMemoryAllocateInfo* info, auto allocator,
                                VkDeviceMemory* memory) {
        const vk::MemoryAllocateFlagsInfo addressable(vk::MemoryAllocateFlagBits::eDeviceAddress);
        const VkMemoryAllocateInfo chosen = vk::MemoryAllocateInfo(
            info->allocationSize, allocation.type, allocation.addressable ? &addressable : nullptr);
        VkResult result = WATCHED(vkAllocateMemory)::call(device, &chosen, allocator, memory);
        allocation.memory = result == VK_SUCCESS ? *memory : VK_NULL_HANDLE;
        return result;
    };
}

VkResult create_pipeline(VkDevice device, VkPipelineCache cache, uint32_t,
                         const VkComputePipelineCreateInfo* info,
                         const VkAllocationCallbacks* allocator, VkPipeline* pipeline) {
    VkComputePipelineCreateInfo ours = *info;
    const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo size(building.subgroup_size);
    if (building.in_pieces) ours.flags |= VK_PIPELINE_CREATE_DISPATCH_BASE_BIT;
    if (building.statistics) ours.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
    if (building.listing) ours.flags |= VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
    if (building.subgroup_size) ours.stage.pNext = &size;
    if (building.full_subgroups) {
        ours.stage.flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    VkResult result =
        WATCHED(vkCreateComputePipelines)::call(device, cache, 1, &ours, allocator, pipeline);
    building.pipeline = *pipeline;
    return result;
}

void adapt_to_kompute(Table& table) {
    adapt_allocations(table);
    table.vkCreateComputePipelines = create_pipeline;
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

PFN_vkGetInstanceProcAddr entry_of(const std::string& path) {
    std::string why;
    void* library = open_library(path, why);
    if (!library) throw Error("DeviceError", why);
    for (const char* name : {"vkGetInstanceProcAddr", "vk_icdGetInstanceProcAddr"}) {
        if (void* entry = library_function(library, name)) return PFN_vkGetInstanceProcAddr(entry);
    }
    throw Error("DeviceError", path + " is not a Vulkan loader");
}

}  // namespace

vk::Instance open_instance(const std::string& path) {
    Table& table = VULKAN_HPP_DEFAULT_DISPATCHER;
    const PFN_vkGetInstanceProcAddr entry = entry_of(path);
    table = {};
    table.init(entry);
    vk::ApplicationInfo application("vkops", 0, "Kompute", 0, VK_API_VERSION_1_3);
    vk::InstanceCreateInfo info({}, &application);
    // The loader hides drivers such as MoltenVK unless they are asked for.
    const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    for (const auto& offered : vk::enumerateInstanceExtensionProperties()) {
        if (std::string_view(offered.extensionName.data()) != portability) continue;
        info.setFlags(vk::InstanceCreateFlagBits::eEnumeratePortabilityKHR);
        info.setPEnabledExtensionNames(portability);
    }
    vk::Instance instance = vk::createInstance(info);
    // Filled from the instance, not from a device, the table serves every device.
    table.init(instance);
    driver = table;
    watch_results();
    adapt_to_kompute(table);
    on_fork_in_child([] { forked = true; });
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

vk::BufferUsageFlags buffer_usage(bool addressable) {
    using Usage = vk::BufferUsageFlagBits;
    constexpr auto always = Usage::eStorageBuffer | Usage::eTransferSrc | Usage::eTransferDst;
    return addressable ? always | Usage::eShaderDeviceAddress : always;
}

uint32_t usable_memory_types(vk::Device device, bool addressable) {
    const VkBufferCreateInfo info = vk::BufferCreateInfo({}, 16, buffer_usage(addressable));
    VkBuffer probe;
    vk::detail::resultCheck(vk::Result(driver.vkCreateBuffer(device, &info, nullptr, &probe)),
                            "vkCreateBuffer");
    const uint32_t types = device.getBufferMemoryRequirements(probe).memoryTypeBits;
    device.destroyBuffer(probe);
    return types;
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
