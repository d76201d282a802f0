"""The lowering of each Vulkan command, a module a family."""
