"""A kernel's conversions, in each rounding mode."""

import numpy as np

from comm_ops.cases.formats import float_format, widened


def ties_away(steps):
    """Ascend C's CAST_ROUND."""
    return np.sign(steps) * np.floor(np.abs(steps) + 0.5)


def cast(values, dtype, rounding=np.rint):
    """From float32, and back to it."""
    wide = widened(np.asarray(values, np.float32))
    step = float_format(dtype).ulp(wide)
    return (rounding(wide / step) * step).astype(np.float32)
