"""Planners: which shader, constants and workgroups carry out a task. No Vulkan calls."""
