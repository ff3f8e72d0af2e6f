"""Compiled layer: tiles, the kernel cache and the solvers. It trusts its callers."""
