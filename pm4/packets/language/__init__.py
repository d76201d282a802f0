"""The vocabulary that schemas are written in, and what is derived from a schema."""
