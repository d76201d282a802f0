"""From the Vulkan calls of a program to a trace, whichever recorder wrote them down."""
