"""IsTransposeLastTwoDims, which hand-written op_api code takes from CANN's library."""

import ctypes

import numpy as np
import pytest

from comm_ops.devices.simulator import load_simulator

ACL_FLOAT, ACL_FORMAT_ND = 0, 2


def is_transposed(view):
    library = load_simulator()
    shape, strides = (
        (ctypes.c_int64 * view.ndim)(*values)
        for values in (view.shape, np.array(view.strides) // view.itemsize)
    )
    count, start = ctypes.c_uint64(view.ndim), ctypes.c_int64(0)
    create = ctypes.CFUNCTYPE(ctypes.c_void_p)(("aclCreateTensor", library))
    test = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)(("IsTransposeLastTwoDims", library))
    data = ctypes.c_void_p(view.ctypes.data)
    tensor = create(shape, count, ACL_FLOAT, strides, start, ACL_FORMAT_ND, shape, count, data)
    try:
        return test(tensor)
    finally:
        library.aclDestroyTensor(ctypes.c_void_p(tensor))


DENSE = np.zeros((4, 3, 5), np.float32)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (DENSE[0].T, True),
        (DENSE.swapaxes(1, 2), True),
        (DENSE, False),
        (DENSE[0, 0], False),
        (DENSE[::2].swapaxes(1, 2), False),
        (DENSE[0, :, :4].T, False),
        (np.zeros((1, 1), np.float32), False),
    ],
)
def test_only_a_dense_tensor_with_its_last_axes_swapped_counts(view, expected):
    assert is_transposed(view) == expected
