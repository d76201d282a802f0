"""Running the real driver: the LD_PRELOAD interposer, and replay through the `vulkan` package."""
