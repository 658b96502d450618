"""Bundles: what it takes to run a failure again."""
