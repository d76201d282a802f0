"""The command stream: making packets, placing addresses and flushing caches."""
