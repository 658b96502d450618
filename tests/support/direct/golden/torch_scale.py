def golden(x, *, rank, factor):
    return x[rank] * factor
