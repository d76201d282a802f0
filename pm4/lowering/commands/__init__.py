"""The lowering of each Vulkan command, a module a family. Importing a module enters its lowerings in the table."""

from pm4.lowering.commands import dispatch, predication, queries, secondaries, synchronisation, transfers, user_data

__all__ = ["dispatch", "predication", "queries", "secondaries", "synchronisation", "transfers", "user_data"]
