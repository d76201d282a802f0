"""Reflection of SPIR-V and of AMDGPU code objects; each gives the same `Shader`."""
