def golden(a, b, *, rank):
    return a[rank] + b[rank]
