"""Recorded Vulkan commands: the trace model, its validation, and importers."""
