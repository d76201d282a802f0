"""Asking the driver what its compiler and addrlib make of graphics pipelines and images, and of its own shaders.

A probe is a few commands that are added to a copy of the trace and submitted after it, to a file of their own.
"""
