// Runs one complex transform with VkFFT, out of place, for vkfft/__init__.py.
//
//     transform DEVICE ITEMSIZE BATCH LENGTH...    the lengths of the last axes, the last first
//
// It reads the elements, and then counts. For each it runs so many transforms and answers with a
// byte. After a count of 0 it writes the result.
#define VKFFT_BACKEND 0
#include <vkFFT.h>

#include <cstdint>
#include <string>

namespace {

void check(int status, const char* what) {
    if (status == 0) return;
    fprintf(stderr, "%s failed with %d\n", what, status);
    exit(1);
}

#define CHECK(call) check(call, #call)

struct Gpu {
    VkPhysicalDevice adapter = VK_NULL_HANDLE;
    VkDevice device;
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;

    Gpu(const std::string& name, bool doubles) {
        VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .apiVersion = VK_API_VERSION_1_1};
        VkInstanceCreateInfo instanceInfo{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                          .pApplicationInfo = &application};
        VkInstance instance;
        CHECK(vkCreateInstance(&instanceInfo, nullptr, &instance));
        uint32_t count = 64;
        VkPhysicalDevice adapters[64];
        CHECK(vkEnumeratePhysicalDevices(instance, &count, adapters));
        while (count--) {
            VkPhysicalDeviceProperties properties;
            vkGetPhysicalDeviceProperties(adapters[count], &properties);
            if (name == properties.deviceName) adapter = adapters[count];
        }
        check(!adapter, "finding the device");

        VkQueueFamilyProperties families[64];
        vkGetPhysicalDeviceQueueFamilyProperties(adapter, &(count = 64), families);
        uint32_t family = 0;
        while (!(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT)) family++;
        float priority = 1;
        VkDeviceQueueCreateInfo queueInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                          .queueFamilyIndex = family,
                                          .queueCount = 1,
                                          .pQueuePriorities = &priority};
        VkPhysicalDeviceFeatures features{.shaderFloat64 = doubles};
        VkDeviceCreateInfo deviceInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                      .queueCreateInfoCount = 1,
                                      .pQueueCreateInfos = &queueInfo,
                                      .pEnabledFeatures = &features};
        CHECK(vkCreateDevice(adapter, &deviceInfo, nullptr, &device));
        vkGetDeviceQueue(device, family, 0, &queue);
        VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                         .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                         .queueFamilyIndex = family};
        CHECK(vkCreateCommandPool(device, &poolInfo, nullptr, &pool));
        VkCommandBufferAllocateInfo commandsInfo{
            .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
            .commandPool = pool,
            .commandBufferCount = 1};
        CHECK(vkAllocateCommandBuffers(device, &commandsInfo, &commands));
        VkFenceCreateInfo fenceInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
        CHECK(vkCreateFence(device, &fenceInfo, nullptr, &fence));
    }

    // With `mapped`, it is one that the host can read.
    VkBuffer buffer(uint64_t size, void** mapped = nullptr) {
        VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = size,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
        VkBuffer made;
        CHECK(vkCreateBuffer(device, &info, nullptr, &made));
        VkMemoryRequirements needs;
        vkGetBufferMemoryRequirements(device, made, &needs);
        VkPhysicalDeviceMemoryProperties types;
        vkGetPhysicalDeviceMemoryProperties(adapter, &types);
        uint32_t type = 0, wanted = mapped ? VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
                                           : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
        while (
            !(needs.memoryTypeBits >> type & 1 && types.memoryTypes[type].propertyFlags & wanted))
            type++;
        VkMemoryAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                        .allocationSize = needs.size,
                                        .memoryTypeIndex = type};
        VkDeviceMemory memory;
        CHECK(vkAllocateMemory(device, &allocation, nullptr, &memory));
        CHECK(vkBindBufferMemory(device, made, memory, 0));
        if (mapped) CHECK(vkMapMemory(device, memory, 0, size, 0, mapped));
        return made;
    }

    void run(auto record) {
        VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        CHECK(vkBeginCommandBuffer(commands, &begin));
        record();
        VkMemoryBarrier done{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                             .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                             .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_HOST_READ_BIT};
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                             VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                             &done, 0, nullptr, 0, nullptr);
        CHECK(vkEndCommandBuffer(commands));
        VkSubmitInfo submission{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                .commandBufferCount = 1,
                                .pCommandBuffers = &commands};
        CHECK(vkQueueSubmit(queue, 1, &submission, fence));
        CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
        CHECK(vkResetFences(device, 1, &fence));
    }

    void copy(VkBuffer from, VkBuffer to, uint64_t size) {
        VkBufferCopy all{.size = size};
        run([&] { vkCmdCopyBuffer(commands, from, to, 1, &all); });
    }
};

}  // namespace

int main(int argc, char** argv) {
    if (argc == 1) return printf("%d", VkFFTGetVersion()) < 0;
    uint64_t itemsize = std::stoull(argv[2]);
    Gpu gpu(argv[1], itemsize == 16);
    VkFFTConfiguration plan{};
    plan.numberBatches = std::stoull(argv[3]);
    uint64_t size = itemsize * plan.numberBatches;
    for (int at = 4; at < argc; at++) size *= plan.size[plan.FFTdim++] = std::stoull(argv[at]);

    void* elements;
    VkBuffer staging = gpu.buffer(size, &elements), source = gpu.buffer(size);
    VkBuffer result = gpu.buffer(size);
    check(fread(elements, size, 1, stdin) != 1, "reading the elements");
    gpu.copy(staging, source, size);

    plan.physicalDevice = &gpu.adapter, plan.device = &gpu.device, plan.queue = &gpu.queue;
    plan.commandPool = &gpu.pool, plan.fence = &gpu.fence;
    plan.doublePrecision = itemsize == 16, plan.makeForwardPlanOnly = 1;
    plan.isInputFormatted = 1, plan.inputBuffer = &source, plan.inputBufferSize = &size;
    plan.buffer = &result, plan.bufferSize = &size;
    VkFFTApplication transform{};
    CHECK(initializeVkFFT(&transform, plan));

    VkFFTLaunchParams launch{.commandBuffer = &gpu.commands};
    for (uint32_t count; fread(&count, sizeof count, 1, stdin) && count;) {
        gpu.run([&] {
            while (count--) CHECK(VkFFTAppend(&transform, -1, &launch));
        });
        putchar('.');
        fflush(stdout);
    }
    gpu.copy(result, staging, size);
    return fwrite(elements, size, 1, stdout) != 1;
}
