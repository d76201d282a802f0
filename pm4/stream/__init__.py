"""Streams of packets: buffers, rings, following IBs, and the editable listing."""
