#include "resources.hpp"

#include "system.hpp"

namespace vkops {
namespace {

std::set<const Context*> contexts;

// Lavapipe reports success when it cannot map an allocation, and crashes on using it.
bool host_has_room(size_t bytes) {
    return can_map(bytes + (16 << 20));  // the rest is for the driver's own needs
}

// Never one that Kompute maps: it would fill it, and map too little for a flush to be valid.
std::shared_ptr<kp::Tensor> make_tensor(const Context& context, uint32_t bytes) {
    if (context.adapter.kind == "Cpu" && !host_has_room(bytes)) {
        throw vk::OutOfHostMemoryError("mmap");
    }
    return std::make_shared<kp::Tensor>(context.physical, context.device, nullptr, bytes, 1,
                                        kp::Tensor::TensorDataTypes::eUnsignedInt,
                                        kp::Tensor::TensorTypes::eStorage);
}

}  // namespace

Context::Context(const Adapter& adapter, vk::Device opened)
    : adapter(adapter),
      addressable(adapter.features.contains("addresses")),
      physical(std::make_shared<vk::PhysicalDevice>(adapter.physical)),
      device(std::make_shared<vk::Device>(opened)),
      queue(std::make_shared<vk::Queue>(opened.getQueue(*adapter.queue_family, 0))) {
    contexts.insert(this);
    // A driver for Vulkan 1.1 knows it only by the extension's name.
    const bool core = adapter.features.contains("vulkan1.2");
    get_address = reinterpret_cast<PFN_vkGetBufferDeviceAddress>(
        opened.getProcAddr(core ? "vkGetBufferDeviceAddress" : "vkGetBufferDeviceAddressKHR"));
}

// It delegates, so that the destructor runs if a layout fails.
Context::Context(const Adapter& adapter) : Context(adapter, adapter.open()) {
    constexpr auto compute = vk::ShaderStageFlagBits::eCompute;
    const vk::PushConstantRange push(compute, 0, kPushWords * sizeof(uint32_t));
    const uint64_t most =
        std::min<uint64_t>(kMaxBindings, adapter.limits.at("max_storage_buffers"));
    std::vector<vk::DescriptorSetLayoutBinding> bindings;
    for (uint32_t count = 1; count <= most; count++) {
        bindings.emplace_back(count - 1, vk::DescriptorType::eStorageBuffer, 1, compute);
        set_layouts[count] = device->createDescriptorSetLayout({{}, bindings});
        pipeline_layouts[count] = device->createPipelineLayout({{}, set_layouts[count], push});
    }
}

Context::~Context() {
    contexts.erase(this);
    for (vk::PipelineLayout layout : pipeline_layouts) device->destroy(layout);
    for (vk::DescriptorSetLayout layout : set_layouts) device->destroy(layout);
    device->destroy();
}

void Context::wait_for_all() {
    for (const Context* each : contexts)
        VULKAN_HPP_DEFAULT_DISPATCHER.vkDeviceWaitIdle(*each->device);
}

std::vector<Context::MemoryType> Context::memory_types() const {
    const auto memory = physical->getMemoryProperties2().memoryProperties;
    const uint32_t usable = usable_memory_types(*device, addressable);
    std::vector<MemoryType> types;
    for (uint32_t index = 0; index < memory.memoryTypeCount; index++) {
        const vk::MemoryType& type = memory.memoryTypes[index];
        if (usable >> index & 1)
            types.emplace_back(index, uint32_t(type.propertyFlags), type.heapIndex);
    }
    return types;
}

uint64_t Context::room_in(uint32_t heap) const {
    const bool budgeted = adapter.features.contains("memory_budget");
    vk::PhysicalDeviceMemoryBudgetPropertiesEXT budget;
    vk::PhysicalDeviceMemoryProperties2 memory({}, budgeted ? &budget : nullptr);
    physical->getMemoryProperties2(&memory);
    const uint64_t size = memory.memoryProperties.memoryHeaps[heap].size;
    const uint64_t most = budgeted ? std::min(size, budget.heapBudget[heap]) : size;
    const uint64_t used = std::max(device_bytes, budget.heapUsage[heap]);
    return most - std::min(most, used);
}

Block::Block(std::shared_ptr<Context> context, uint32_t bytes, uint32_t type, bool staging)
    : context(context), bytes(bytes), staging(staging) {
    allocation = {type, context->addressable};
    try {
        checked([&] { tensor = make_tensor(*context, bytes); });
    } catch (const std::exception&) {
        // A kp::Tensor whose constructor throws frees nothing.
        if (!tensor)
            context->device->destroy(allocation.buffer), context->device->free(allocation.memory);
        throw;
    }
    buffer = allocation.buffer, memory = allocation.memory;
    if (staging || context->maps_tensors) {  // until the memory is freed
        mapped = static_cast<uint8_t*>(context->device->mapMemory(memory, 0, vk::WholeSize));
    }
    (staging ? context->staging_bytes : context->device_bytes) += bytes;
    context->device_blocks += !staging;
}

Block::~Block() {
    (staging ? context->staging_bytes : context->device_bytes) -= bytes;
    context->device_blocks -= !staging;
}

Region Region::part(uint64_t start, uint64_t length) const {
    if (length == 0 || start > bytes || length > bytes - start)
        throw std::out_of_range("range outside its buffer");
    return {block, offset + start, length};
}

void Region::invalidate() const {
    constexpr uint64_t kLargestAtom = 256;
    const uint64_t end = (offset + bytes + kLargestAtom - 1) / kLargestAtom * kLargestAtom;
    block->context->device->invalidateMappedMemoryRanges(
        {{block->memory, 0, end < block->bytes ? end : vk::WholeSize}});
}

uint64_t Region::address() const {
    const VkBufferDeviceAddressInfo info = vk::BufferDeviceAddressInfo(block->buffer);
    return block->context->get_address(*block->context->device, &info) + offset;
}

Region Region::with_address() const {
    auto holder = make_resource<Block>(block->context, 16, block->context->upload_type, true);
    const uint64_t contents[] = {address(), bytes - 1};
    memcpy(holder->mapped, contents, sizeof contents);
    return {holder, 0, holder->bytes};
}

Pipeline::Pipeline(std::shared_ptr<Block> placeholder, const std::vector<uint32_t>& spirv,
                   const std::vector<uint32_t>& constants, uint32_t bindings, Building options)
    : placeholder(placeholder),
      // Built empty first, so that its destructor cleans up if the build fails half way.
      algorithm(std::make_shared<kp::Algorithm>(placeholder->context->device)) {
    building = options;
    checked([&] {
        algorithm->rebuild(std::vector(bindings, placeholder->tensor), spirv, {}, constants,
                           std::vector<uint32_t>(kPushWords));
    });
    handle = building.pipeline;
}

std::map<std::string, double> Pipeline::statistics() const {
    using Format = vk::PipelineExecutableStatisticFormatKHR;
    std::map<std::string, double> found;
    for (const auto& each :
         placeholder->context->device->getPipelineExecutableStatisticsKHR({handle, 0})) {
        // Some drivers leave junk in the high half of a count.
        found[each.name] =
            each.format == Format::eFloat64 ? each.value.f64 : uint32_t(each.value.u64);
    }
    return found;
}

std::map<std::string, std::string> Pipeline::listings() const {
    const vk::Device device = *placeholder->context->device;
    const vk::PipelineExecutableInfoKHR executable(handle, 0);
    auto forms = device.getPipelineExecutableInternalRepresentationsKHR(executable);
    std::map<std::string, std::string> found;
    for (auto& form : forms) {
        std::string& text = found[form.name] = std::string(form.dataSize, '\0');
        form.pData = text.data();
    }
    uint32_t count = forms.size();
    std::ignore =
        device.getPipelineExecutableInternalRepresentationsKHR(&executable, &count, forms.data());
    return found;
}

}  // namespace vkops
