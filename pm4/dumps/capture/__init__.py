"""pm4's own capture file: JSON Lines with the IBs, the memory behind them, the Vulkan calls and the facts."""
