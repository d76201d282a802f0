"""A reader for each file format; each returns the same `Dump`."""
