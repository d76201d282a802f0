"""From a trace to packets, in one pass, as RADV 25.0.7 records them."""
