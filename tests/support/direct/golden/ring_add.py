def golden(x, *, rank):
    return x[rank] + x[(rank + 1) % len(x)]
