import numpy as np


def golden(a, b, *, rank):
    return a[rank] @ b[rank], np.clip(a[rank] @ b[rank], -32768, 32767)
