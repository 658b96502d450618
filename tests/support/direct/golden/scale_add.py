def golden(x, b, *, rank, factor):
    return x[rank] * factor + (0 if b is None else b[rank])
