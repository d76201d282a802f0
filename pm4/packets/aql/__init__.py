"""AQL, the packets of ROCm's queues. The layouts are facts from the HSA specification and ROCr's headers."""
