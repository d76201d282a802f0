"""OpenCL's launches as Vulkan commands."""
