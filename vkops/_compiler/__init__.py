"""vk.compile: tracing, fusion, memory layout and replay."""
