"""The Construct schemas of all packets, a module a family, and the bulk codec derived from them."""
