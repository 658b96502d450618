"""Vendor packages and wheels: making them, and finding which binary provides an operator."""
