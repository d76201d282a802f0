"""Generations, named GPUs with their quirks, and register tables."""
