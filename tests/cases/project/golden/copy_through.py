def golden(x, *, rank):
    return x[rank]
