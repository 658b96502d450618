"""`comm-ops bench`: an operator timed against its unfused forms, and checked at every size."""
