"""AMD's PM4 command streams: decode, encode, lower from Vulkan, and check. docs/api.md describes the names."""

import lazy_loader

# __init__.pyi lists the names. Each is imported on first use, so a small ring does not wait for the Vulkan side.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
