"""What surrounds the command buffers: RADV's preamble and the kernel driver's ring."""
