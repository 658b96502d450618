"""Sorting the sanitizer's findings into errors, warnings and those that the user accepted."""
