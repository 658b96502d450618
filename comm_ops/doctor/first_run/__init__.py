"""`comm-ops doctor --first-run`: the manual's checklist for a new Ascend host."""
