#include "adapter.hpp"

namespace vkops {
namespace {

// The features that shaders may use, as the device reports them: so also as it is opened.
struct Features {
    Features(vk::PhysicalDevice physical) : version(physical.getProperties().apiVersion) {
        for (const auto& extension : physical.enumerateDeviceExtensionProperties()) {
            offered.insert(extension.extensionName);
        }
        link(storage16);
        if (enable(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, VK_API_VERSION_1_2)) link(small);
        if (enable(VK_KHR_8BIT_STORAGE_EXTENSION_NAME, VK_API_VERSION_1_2)) link(storage8);
        if (enable(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, VK_API_VERSION_1_3)) link(dot);
        if (version >= VK_API_VERSION_1_3) {
            link(memory_model), link(maintenance4), link(subgroup_size);
            if (enable(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) link(matrix);
            if (enable(VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME)) link(matrix2);
        }
        float_controls = enable(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, VK_API_VERSION_1_2);
        physical.getFeatures2(&all);
        // Robust access, among the others, would cost speed.
        all.features = vk::PhysicalDeviceFeatures()
                           .setShaderInt16(all.features.shaderInt16)
                           .setShaderInt64(all.features.shaderInt64)
                           .setShaderFloat64(all.features.shaderFloat64);
        matrix.cooperativeMatrixRobustBufferAccess = false;
    }

    bool enable(const char* extension, uint32_t core_since = UINT32_MAX) {
        if (version >= core_since) return true;
        if (offered.contains(extension)) extensions.push_back(extension);
        return offered.contains(extension);
    }

    void link(auto& structure) { structure.pNext = std::exchange(all.pNext, &structure); }

    uint32_t version;
    std::set<std::string> offered;
    std::vector<const char*> extensions;
    bool float_controls;
    vk::PhysicalDeviceFeatures2 all;
    vk::PhysicalDevice16BitStorageFeatures storage16;
    vk::PhysicalDevice8BitStorageFeatures storage8;
    vk::PhysicalDeviceShaderFloat16Int8Features small;
    vk::PhysicalDeviceShaderIntegerDotProductFeatures dot;
    vk::PhysicalDeviceVulkanMemoryModelFeatures memory_model;
    vk::PhysicalDeviceMaintenance4Features maintenance4;
    vk::PhysicalDeviceSubgroupSizeControlFeatures subgroup_size;
    vk::PhysicalDeviceCooperativeMatrixFeaturesKHR matrix;
    vk::PhysicalDeviceCooperativeMatrix2FeaturesNV matrix2;
};

std::vector<Adapter::Fragment> subgroup_fragments(vk::PhysicalDevice physical) {
    std::vector<Adapter::Fragment> found;
    for (const auto& f : physical.getCooperativeMatrixPropertiesKHR()) {
        if (f.scope != vk::ScopeKHR::eSubgroup || f.saturatingAccumulation) continue;
        if (f.CType != f.ResultType) continue;
        found.emplace_back(f.MSize, f.NSize, f.KSize, to_string(f.AType), to_string(f.BType),
                           to_string(f.CType));
    }
    return found;
}

}  // namespace

Adapter::Adapter(vk::PhysicalDevice physical) : physical(physical) {
    const vk::PhysicalDeviceProperties basics = physical.getProperties();
    name = basics.deviceName.data();
    kind = to_string(basics.deviceType);
    if (basics.apiVersion < VK_API_VERSION_1_1) return;

    auto families = physical.getQueueFamilyProperties();
    for (uint32_t index = 0; index < families.size() && !queue_family; index++) {
        if (families[index].queueFlags & vk::QueueFlagBits::eCompute) queue_family = index;
        timestamp_bits = families[index].timestampValidBits;
    }
    timestamp_nanoseconds = basics.limits.timestampPeriod;

    const Features has(physical);
    vk::PhysicalDeviceFloatControlsProperties floats;
    vk::PhysicalDeviceMaintenance3Properties memory({}, {}, has.float_controls ? &floats : nullptr);
    vk::PhysicalDeviceSubgroupProperties subgroups({}, {}, {}, {}, &memory);
    vk::PhysicalDeviceProperties2 properties({}, &subgroups);
    physical.getProperties2(&properties);

    bool matrices = has.matrix.cooperativeMatrix && has.memory_model.vulkanMemoryModel;
    if (matrices) fragments = subgroup_fragments(physical);
    for (auto [feature, present] : std::initializer_list<std::pair<const char*, bool>>{
             {"int8", has.small.shaderInt8},
             {"int16", has.all.features.shaderInt16},
             {"int64", has.all.features.shaderInt64},
             {"float16", has.small.shaderFloat16},
             {"float64", has.all.features.shaderFloat64},
             {"storage8", has.storage8.storageBuffer8BitAccess},
             {"storage16", has.storage16.storageBuffer16BitAccess},
             {"subgroup_arithmetic",
              bool(subgroups.supportedOperations & vk::SubgroupFeatureFlagBits::eArithmetic)},
             {"integer_dot_product", has.dot.shaderIntegerDotProduct},
             {"cooperative_matrix", matrices},
             {"cooperative_matrix2", matrices && has.matrix2.cooperativeMatrixWorkgroupScope &&
                                         has.matrix2.cooperativeMatrixTensorAddressing},
             {"float_controls", floats.shaderSignedZeroInfNanPreserveFloat32},
         }) {
        if (present) features.insert(feature);
    }

    const vk::PhysicalDeviceLimits& most = basics.limits;
    limits = {
        {"max_buffer_range", most.maxStorageBufferRange},
        {"max_allocation_bytes", memory.maxMemoryAllocationSize},
        {"max_storage_buffers", most.maxPerStageDescriptorStorageBuffers},
        {"max_invocations",
         std::min(most.maxComputeWorkGroupInvocations, most.maxComputeWorkGroupSize[0])},
        {"max_workgroups_x", most.maxComputeWorkGroupCount[0]},
        {"max_workgroups_y", most.maxComputeWorkGroupCount[1]},
        {"max_workgroups_z", most.maxComputeWorkGroupCount[2]},
        {"max_shared_bytes", most.maxComputeSharedMemorySize},
        {"offset_alignment", most.minStorageBufferOffsetAlignment},
        {"subgroup_size", subgroups.subgroupSize},
    };
}

vk::Device Adapter::open() const {
    const Features has(physical);
    const float priority = 1;
    vk::DeviceQueueCreateInfo queue({}, queue_family.value(), 1, &priority);
    return physical.createDevice(vk::DeviceCreateInfo({}, queue, {}, has.extensions, {}, &has.all));
}

}  // namespace vkops
