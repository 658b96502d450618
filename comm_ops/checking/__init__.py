"""Judging outputs against the golden, and saying what went wrong."""
