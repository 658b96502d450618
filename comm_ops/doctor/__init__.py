"""`comm-ops doctor`: what this host has, and whether ranks can connect."""
