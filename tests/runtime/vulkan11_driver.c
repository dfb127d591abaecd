// Makes the driver that REAL_DRIVER names into one for Vulkan 1.1, which has only the extension's
// name for vkGetBufferDeviceAddress.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

static PFN_vkGetPhysicalDeviceProperties real_properties;
static PFN_vkGetDeviceProcAddr real_lookup;

static void* real(const char* name) { return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name); }

static void properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* found) {
    real_properties(device, found);
    found->apiVersion = VK_API_VERSION_1_1;
}

static PFN_vkVoidFunction lookup(VkDevice device, const char* name) {
    return strcmp(name, "vkGetBufferDeviceAddress") ? real_lookup(device, name) : NULL;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
    if (*version > 3) *version = 3;  // later ones have more entry points
    return ((VkResult(*)(uint32_t*))real(__func__))(version);
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
    PFN_vkVoidFunction found = ((PFN_vkGetInstanceProcAddr)real(__func__))(instance, name);
    if (found && !strcmp(name, "vkGetPhysicalDeviceProperties")) {
        real_properties = (PFN_vkGetPhysicalDeviceProperties)found;
        return (PFN_vkVoidFunction)properties;
    }
    if (found && !strcmp(name, "vkGetDeviceProcAddr")) {
        real_lookup = (PFN_vkGetDeviceProcAddr)found;
        return (PFN_vkVoidFunction)lookup;
    }
    return found;
}
