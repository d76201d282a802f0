"""The state that the driver keeps while it records a command buffer."""
