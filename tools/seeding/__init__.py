"""Seeding faults by rule, to measure what `check`, `diff` and `lint` catch."""
