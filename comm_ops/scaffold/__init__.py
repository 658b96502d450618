"""`comm-ops new` and `comm-ops adopt`: make a working operator, or adopt existing ones."""
