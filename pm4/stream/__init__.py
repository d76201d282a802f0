"""Streams of packets: framing, rings, following IBs, register state and the editable listing."""
