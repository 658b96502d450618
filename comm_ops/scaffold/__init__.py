"""`comm-ops new`: makes a working operator, or adopts an existing one."""
