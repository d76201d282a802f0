"""The lowering of each Vulkan command, a module a family. Importing a module enters its lowerings in the table."""

from pm4.lowering.commands import (
    binding,
    dispatch,
    draws,
    generated,
    images,
    passes,
    predication,
    queries,
    rays,
    sdma,
    secondaries,
    synchronisation,
    transfers,
)

__all__ = [
    "binding",
    "dispatch",
    "draws",
    "generated",
    "images",
    "passes",
    "predication",
    "queries",
    "rays",
    "sdma",
    "secondaries",
    "synchronisation",
    "transfers",
]
