"""PM4, the command processor's language: its header, its framing, and its packets, a module a family."""
