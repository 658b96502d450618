"""`comm-ops perf`: the effective compute of one device, on a stack of convolutions."""
