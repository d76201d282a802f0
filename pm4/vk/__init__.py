"""Vulkan's own names, numbers and rules, from Khronos's registry."""
