"""Filling in what a trace leaves unsaid, and validating it."""
