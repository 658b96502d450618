"""Speed goals, each measured as a ratio within one run: `python -m benchmarks.<topic>`."""
