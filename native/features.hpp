// The features that vkops may use, as a device reports them: so also as it is opened.
#pragma once

#include <set>
#include <utility>

#include "calls.hpp"

namespace vkops {

struct Features {
    explicit Features(vk::PhysicalDevice physical) : version(physical.getProperties().apiVersion) {
        for (const auto& extension : physical.enumerateDeviceExtensionProperties()) {
            offered.insert(extension.extensionName);
        }
        // A device that offers it requires it. What it may leave out is for drawing, and events.
        enable("VK_KHR_portability_subset");
        link(storage16);
        if (enable(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, VK_API_VERSION_1_2)) link(small);
        if (enable(VK_KHR_8BIT_STORAGE_EXTENSION_NAME, VK_API_VERSION_1_2)) link(storage8);
        if (enable(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, VK_API_VERSION_1_3)) link(dot);
        if (enable(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, VK_API_VERSION_1_3)) link(subgroup);
        if (enable(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME)) link(statistics);
        // Addresses can slow submissions, so they are only for bindings that fall short of 4 GiB.
        if (physical.getProperties().limits.maxStorageBufferRange < 0xffff0000u &&
            enable(VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME, VK_API_VERSION_1_2)) {
            link(addresses);
        }
        if (version >= VK_API_VERSION_1_3) {
            link(memory_model), link(maintenance4);
            if (enable(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) link(matrix);
            if (enable(VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME)) link(matrix2);
            if (enable(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME)) link(bfloat);
        }
        // No kernel of ours needs these, but users' often do.
        if (version >= VK_API_VERSION_1_2) link(scalar_layout), link(subgroup_types);
        if (enable(VK_KHR_SHADER_ATOMIC_INT64_EXTENSION_NAME, VK_API_VERSION_1_2)) link(atomic64);
        if (enable(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME)) link(atomic_float);
        float_controls = enable(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, VK_API_VERSION_1_2);
        memory_budget = enable(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
        physical.getFeatures2(&all);
        // Robust access, among the others, would cost speed.
        all.features = vk::PhysicalDeviceFeatures()
                           .setShaderInt16(all.features.shaderInt16)
                           .setShaderInt64(all.features.shaderInt64)
                           .setShaderFloat64(all.features.shaderFloat64);
        matrix.cooperativeMatrixRobustBufferAccess = false;
        addresses.bufferDeviceAddressCaptureReplay = false;
        addresses.bufferDeviceAddressMultiDevice = false;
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
    bool float_controls, memory_budget;
    vk::PhysicalDeviceFeatures2 all;
    vk::PhysicalDevice16BitStorageFeatures storage16;
    vk::PhysicalDevice8BitStorageFeatures storage8;
    vk::PhysicalDeviceShaderFloat16Int8Features small;
    vk::PhysicalDeviceShaderIntegerDotProductFeatures dot;
    vk::PhysicalDeviceSubgroupSizeControlFeatures subgroup;
    vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics;
    vk::PhysicalDeviceBufferDeviceAddressFeatures addresses;
    vk::PhysicalDeviceVulkanMemoryModelFeatures memory_model;
    vk::PhysicalDeviceMaintenance4Features maintenance4;
    vk::PhysicalDeviceCooperativeMatrixFeaturesKHR matrix;
    vk::PhysicalDeviceCooperativeMatrix2FeaturesNV matrix2;
    vk::PhysicalDeviceShaderBfloat16FeaturesKHR bfloat;
    vk::PhysicalDeviceScalarBlockLayoutFeatures scalar_layout;
    vk::PhysicalDeviceShaderSubgroupExtendedTypesFeatures subgroup_types;
    vk::PhysicalDeviceShaderAtomicInt64Features atomic64;
    vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT atomic_float;
};

}  // namespace vkops
