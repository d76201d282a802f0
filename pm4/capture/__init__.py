"""Running the real driver: the preloaded tap, and replay through the `vulkan` package."""
