"""Reading and editing SPIR-V, the form in which drivers take shaders. No Vulkan calls."""
