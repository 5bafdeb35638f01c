"""Pending expressions, the rules for writing, and splitting expressions into kernels."""
