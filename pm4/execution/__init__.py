"""What a stream does: registers, memory, dispatches, draws, transfers and waits. Every analysis asks this layer."""
