"""As in torch, the slope at 0 is 0."""

from torch import Tensor


def gradient(x: Tensor, d_y: Tensor) -> Tensor:
    return d_y * x.sgn()


def tangent(x: Tensor, t_x: Tensor) -> Tensor:
    return t_x * x.sgn()
