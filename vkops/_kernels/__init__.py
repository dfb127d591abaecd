"""Planners: which shader, constants and grid carry out a task. No Vulkan calls."""
