"""vk.compile: tracing, fusion, memory layout and replay."""

from vkops._compiler.function import compile

__all__ = ["compile"]
