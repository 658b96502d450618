"""`comm-ops debug`: gdb on the simulator, or the vendor's tools on a card."""
