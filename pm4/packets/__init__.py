"""Packets: the schemas of each engine, and the bulk codec that is derived from them."""
