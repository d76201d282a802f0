"""RADV as data: what differs between its versions, and the facts that only its compiler and addrlib know."""
