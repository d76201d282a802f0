"""Reflecting SPIR-V."""
