"""What the lowering of every command uses: the emitter, addresses, flushes, programs and recording state."""
