"""The C library that is both the tap on the kernel's submit call and the Vulkan layer, and how it is built."""
