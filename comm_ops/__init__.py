"""Fused communication + compute operators for Ascend: build, launch, verify, call."""

__version__ = "0.1.0"
