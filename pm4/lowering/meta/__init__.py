"""The driver's own draws and dispatches, which RADV calls meta operations: clears, copies, resolves and the like."""
