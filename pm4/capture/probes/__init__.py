"""Asking the driver what its compiler and addrlib make of pipelines and images, and of its own shaders.

A probe is a few commands on the trace's objects. It is recorded apart from the trace, and no GPU ever runs it.
"""
