#include "adapter.hpp"

#include "features.hpp"

namespace vkops {
namespace {

// What a device says of itself. A structure that it does not know stays zero.
struct Properties {
    Properties(vk::PhysicalDevice physical, const Features& has) {
        link(subgroups), link(memory);
        if (has.float_controls) link(floats);
        if (has.dot.shaderIntegerDotProduct) link(dot);
        if (has.subgroup.computeFullSubgroups) link(subgroup_sizes);
        if (has.version >= VK_API_VERSION_1_2) link(driver);
        if (has.maintenance4.maintenance4) link(buffers);
        if (has.matrix2.cooperativeMatrixFlexibleDimensions) link(matrix2);
        if (has.offered.contains(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) link(nvidia);
        if (has.offered.contains(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) link(amd);
        physical.getProperties2(&all);
    }

    void link(auto& structure) { structure.pNext = std::exchange(all.pNext, &structure); }

    vk::PhysicalDeviceProperties2 all;
    vk::PhysicalDeviceSubgroupProperties subgroups;
    vk::PhysicalDeviceMaintenance3Properties memory;
    vk::PhysicalDeviceFloatControlsProperties floats;
    vk::PhysicalDeviceShaderIntegerDotProductProperties dot;
    vk::PhysicalDeviceSubgroupSizeControlProperties subgroup_sizes;
    vk::PhysicalDeviceDriverProperties driver;
    vk::PhysicalDeviceMaintenance4Properties buffers;
    vk::PhysicalDeviceCooperativeMatrix2PropertiesNV matrix2;
    vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia;
    vk::PhysicalDeviceShaderCoreProperties2AMD amd;
};

std::vector<Adapter::Fragment> fragments_of(vk::PhysicalDevice physical, const Features& has) {
    std::vector<Adapter::Fragment> found;
    auto add = [&](const auto& f, uint32_t m, uint32_t n, uint32_t k, bool flexible,
                   uint32_t invocations) {
        const bool shared = f.scope == vk::ScopeKHR::eWorkgroup && invocations;
        if (f.scope != vk::ScopeKHR::eSubgroup && !shared) return;
        const std::string result = f.ResultType == f.CType ? "" : to_string(f.ResultType);
        found.push_back({{m, n, k},
                         {to_string(f.AType), to_string(f.BType), to_string(f.CType), result},
                         {f.saturatingAccumulation, flexible, shared ? invocations : 0}});
    };
    for (const auto& f : physical.getCooperativeMatrixPropertiesKHR()) {
        add(f, f.MSize, f.NSize, f.KSize, false, 0);
    }
    if (!has.matrix2.cooperativeMatrixFlexibleDimensions) return found;
    for (const auto& f : physical.getCooperativeMatrixFlexibleDimensionsPropertiesNV()) {
        add(f, f.MGranularity, f.NGranularity, f.KGranularity, true, f.workgroupInvocations);
    }
    return found;
}

// By the names of Vulkan's properties: FLOAT_CONTROLS, in vkops/_capabilities.py.
void add_float_controls(const vk::PhysicalDeviceFloatControlsProperties& floats,
                        std::set<std::string>& names) {
#define ADD(name) floats.name ? void(names.insert(#name)) : void()
#define ADD_WIDTHS(name) ADD(name##Float16), ADD(name##Float32), ADD(name##Float64)
    ADD_WIDTHS(shaderSignedZeroInfNanPreserve), ADD_WIDTHS(shaderDenormPreserve);
    ADD_WIDTHS(shaderDenormFlushToZero), ADD_WIDTHS(shaderRoundingModeRTE);
    ADD_WIDTHS(shaderRoundingModeRTZ);
    using Independence = vk::ShaderFloatControlsIndependence;
    for (auto [name, level] : {std::pair{"denormBehavior", floats.denormBehaviorIndependence},
                               std::pair{"roundingMode", floats.roundingModeIndependence}}) {
        if (level != Independence::eNone) names.insert(name + std::string("Independence32"));
        if (level == Independence::eAll) names.insert(name + std::string("IndependenceAll"));
    }
}

// The desktop draws on the graphics queue, and would freeze behind long work there.
std::optional<uint32_t> compute_family(const std::vector<vk::QueueFamilyProperties>& families) {
    std::optional<uint32_t> first;
    for (uint32_t index = 0; index < families.size(); index++) {
        const vk::QueueFlags flags = families[index].queueFlags;
        if (!(flags & vk::QueueFlagBits::eCompute)) continue;
        if (!(flags & vk::QueueFlagBits::eGraphics)) return index;
        if (!first) first = index;
    }
    return first;
}

std::set<std::string> feature_names(const Features& has, const Properties& says) {
    using Subgroup = vk::SubgroupFeatureFlagBits;
    constexpr auto teamwork = Subgroup::eArithmetic | Subgroup::eShuffle;
    const bool full_subgroups = has.subgroup.computeFullSubgroups;
    const bool matrices =
        has.matrix.cooperativeMatrix && has.memory_model.vulkanMemoryModel && full_subgroups;
    const auto& floats = says.floats;
    const auto subgroups = says.subgroups.supportedOperations;
    std::set<std::string> names;
    for (auto [feature, present] : std::initializer_list<std::pair<const char*, bool>>{
             {"int8", has.small.shaderInt8},
             {"int16", has.all.features.shaderInt16},
             {"int64", has.all.features.shaderInt64},
             {"float16", has.small.shaderFloat16},
             {"float64", has.all.features.shaderFloat64},
             {"storage8", has.storage8.storageBuffer8BitAccess},
             {"storage16", has.storage16.storageBuffer16BitAccess},
             {"subgroup_arithmetic", (subgroups & teamwork) == teamwork},
             {"integer_dot_product", has.dot.shaderIntegerDotProduct},
             {"cooperative_matrix", matrices},
             {"cooperative_matrix2", matrices && has.matrix2.cooperativeMatrixWorkgroupScope &&
                                         has.matrix2.cooperativeMatrixFlexibleDimensions &&
                                         has.matrix2.cooperativeMatrixConversions &&
                                         has.matrix2.cooperativeMatrixPerElementOperations &&
                                         has.matrix2.cooperativeMatrixTensorAddressing &&
                                         has.storage8.storageBuffer8BitAccess &&
                                         has.storage16.storageBuffer16BitAccess},
             // The members of Trait, in vkops/_capabilities.py.
             {"keeps_nan", floats.shaderSignedZeroInfNanPreserveFloat32},
             {"rounds_to_even", floats.shaderRoundingModeRTEFloat32},
             {"exact_halves",
              floats.shaderRoundingModeRTEFloat16 && floats.shaderRoundingModeRTEFloat32 &&
                  floats.shaderDenormPreserveFloat16 &&
                  floats.shaderSignedZeroInfNanPreserveFloat16 &&
                  floats.denormBehaviorIndependence != vk::ShaderFloatControlsIndependence::eNone},
             {"fast_dot_product", says.dot.integerDotProduct4x8BitPackedSignedAccelerated},
             {"fast_mixed_dot_product",
              says.dot.integerDotProduct4x8BitPackedMixedSignednessAccelerated},
             {"bfloat16_matrices",
              has.bfloat.shaderBFloat16Type && has.bfloat.shaderBFloat16CooperativeMatrix},
             {"full_subgroups", full_subgroups},
             {"addresses", has.addresses.bufferDeviceAddress},
             {"statistics", has.statistics.pipelineExecutableInfo},
             {"memory_budget", has.memory_budget},
             // EXTRAS, in the same file.
             {"vulkan1.2", has.version >= VK_API_VERSION_1_2},
             {"vulkan1.3", has.version >= VK_API_VERSION_1_3},
             {"subgroup_vote", bool(subgroups & Subgroup::eVote)},
             {"subgroup_ballot", bool(subgroups & Subgroup::eBallot)},
             {"subgroup_shuffle_relative", bool(subgroups & Subgroup::eShuffleRelative)},
             {"subgroup_clustered", bool(subgroups & Subgroup::eClustered)},
             {"subgroup_quad", bool(subgroups & Subgroup::eQuad)},
             {"uniform_storage8", has.storage8.uniformAndStorageBuffer8BitAccess},
             {"uniform_storage16", has.storage16.uniformAndStorageBuffer16BitAccess},
             {"push8", has.storage8.storagePushConstant8},
             {"push16", has.storage16.storagePushConstant16},
             {"int64_atomics",
              has.atomic64.shaderBufferInt64Atomics && has.atomic64.shaderSharedInt64Atomics},
             {"float_atomics", has.atomic_float.shaderBufferFloat32AtomicAdd &&
                                   has.atomic_float.shaderSharedFloat32AtomicAdd},
             {"float_controls", has.float_controls},
             {"memory_model", has.memory_model.vulkanMemoryModel},
             {"memory_model_device_scope", has.memory_model.vulkanMemoryModelDeviceScope},
         }) {
        if (present) names.insert(feature);
    }
    if (has.float_controls) add_float_controls(floats, names);
    return names;
}

}  // namespace

Adapter::Adapter(vk::PhysicalDevice physical) : physical(physical) {
    const vk::PhysicalDeviceProperties basics = physical.getProperties();
    name = basics.deviceName.data();
    kind = to_string(basics.deviceType);
    if (basics.apiVersion < VK_API_VERSION_1_1) return;

    const auto families = physical.getQueueFamilyProperties();
    queue_family = compute_family(families);
    if (!queue_family) return;
    queue_draws = bool(families[*queue_family].queueFlags & vk::QueueFlagBits::eGraphics);
    timestamp_bits = families[*queue_family].timestampValidBits;
    timestamp_nanoseconds = basics.limits.timestampPeriod;

    const Features has(physical);
    const Properties says(physical, has);
    features = feature_names(has, says);
    if (features.contains("cooperative_matrix")) fragments = fragments_of(physical, has);

    const uint32_t subgroup = says.subgroups.subgroupSize;
    const bool sized =
        has.subgroup.subgroupSizeControl &&
        says.subgroup_sizes.requiredSubgroupSizeStages & vk::ShaderStageFlagBits::eCompute;
    chip = {
        {"vendor", basics.vendorID},
        {"model", basics.deviceID},
        {"driver", uint32_t(says.driver.driverID) * (has.version >= VK_API_VERSION_1_2)},
        {"driver_version", basics.driverVersion},
        {"cores", says.nvidia.shaderSMCount + says.amd.activeComputeUnitCount},
        {"least_subgroup", sized ? says.subgroup_sizes.minSubgroupSize : subgroup},
        {"warps_per_core", says.nvidia.shaderWarpsPerSM},
        {"longest_fragment", says.matrix2.cooperativeMatrixFlexibleDimensionsMaxDimension},
        {"fragment_shared_bytes", says.matrix2.cooperativeMatrixWorkgroupScopeReservedSharedMemory},
    };

    const vk::PhysicalDeviceLimits& most = basics.limits;
    const uint64_t buffer_size =
        says.buffers.maxBufferSize ? says.buffers.maxBufferSize : UINT64_MAX;
    limits = {
        {"max_buffer_range", most.maxStorageBufferRange},
        {"max_allocation_bytes", std::min(says.memory.maxMemoryAllocationSize, buffer_size)},
        {"max_storage_buffers", most.maxPerStageDescriptorStorageBuffers},
        {"max_invocations",
         std::min({most.maxComputeWorkGroupInvocations, most.maxComputeWorkGroupSize[0],
                   most.maxComputeWorkGroupSize[1]})},
        {"max_workgroups_x", most.maxComputeWorkGroupCount[0]},
        {"max_workgroups_y", most.maxComputeWorkGroupCount[1]},
        {"max_workgroups_z", most.maxComputeWorkGroupCount[2]},
        {"max_shared_bytes", most.maxComputeSharedMemorySize},
        {"offset_alignment", most.minStorageBufferOffsetAlignment},
        {"subgroup_size", subgroup},
    };
}

vk::Device Adapter::open() const {
    const Features has(physical);
    const float priority = 1;
    vk::DeviceQueueCreateInfo queue({}, queue_family.value(), 1, &priority);
    return physical.createDevice(vk::DeviceCreateInfo({}, queue, {}, has.extensions, {}, &has.all));
}

}  // namespace vkops
