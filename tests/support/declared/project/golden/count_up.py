def golden(x, calls, *, rank):
    return x[rank], None if calls is None else calls[rank] + 1
