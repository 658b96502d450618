"""The experts of one rank. They take rows that are grouped by expert, and each group's length.

While autograd records, an expert with no rows is run too. So its gradient is zero and not None,
and the backward pass takes the same way on every rank.
"""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import linear, silu

from comm_ops.errors import ShapeError


class ExpertList(torch.nn.ModuleList):
    """A module for each expert."""

    def forward(self, rows: Tensor, counts: Sequence[int]) -> Tensor:
        results = []
        for index, part in _parts(rows, counts):
            # An expert may work in place, which autograd does not allow on a part of a split.
            result = self[index](part.clone() if torch.is_grad_enabled() else part)
            if not isinstance(result, Tensor) or result.shape != part.shape:
                what = (
                    f"shape {tuple(result.shape)}"
                    if isinstance(result, Tensor)
                    else type(result).__name__
                )
                raise ValueError(
                    f"local expert {index} returned {what}, but must return a tensor of its "
                    f"input's shape, {tuple(part.shape)}"
                )
            results.append(result)
        return _joined(rows, results)


class StackedExperts(torch.nn.Module):
    """MLPs without biases, whose weights are stacked by expert and laid out as in nn.Linear.

    `down` is (experts, H, I). If `up` is (experts, I, H), an expert is down(activation(up(x))). If
    it is (experts, 2*I, H), its first half is a gate: down(activation(gate(x)) * up(x)).
    """

    def __init__(
        self, up: Tensor, down: Tensor, activation: Callable[[Tensor], Tensor] = silu
    ) -> None:
        super().__init__()
        _check_weights(up, down)
        if not callable(activation):
            raise TypeError(f"activation must be a function or module, not {activation!r}")
        self.up, self.down = (
            each if isinstance(each, torch.nn.Parameter) else torch.nn.Parameter(each)
            for each in (up, down)
        )
        self.activation = activation
        self.gated = up.size(1) != down.size(2)

    def __len__(self) -> int:
        return self.up.size(0)

    def share(self, experts: range) -> "StackedExperts":
        """A copy of these experts, so that the memory of the others can be freed."""
        up, down = (
            torch.nn.Parameter(each.detach()[list(experts)], each.requires_grad)
            for each in (self.up, self.down)
        )
        return StackedExperts(up, down, self.activation)

    def forward(self, rows: Tensor, counts: Sequence[int]) -> Tensor:
        # The gradient of each indexing would be as large as the whole stack.
        ups, downs = (e.unbind() if torch.is_grad_enabled() else e for e in (self.up, self.down))
        results = []
        for index, part in _parts(rows, counts):
            hidden = linear(part, ups[index])
            if self.gated:
                gate, hidden = hidden.tensor_split(2, dim=1)
                hidden = self.activation(gate) * hidden
            else:
                hidden = self.activation(hidden)
            results.append(linear(hidden, downs[index]))
        return _joined(rows, results)

    def check_tokens(self, x: Tensor) -> None:
        if x.size(-1) != self.up.size(2):
            raise ShapeError(
                f"x has shape {tuple(x.shape)}, but the experts take rows of {self.up.size(2)}"
            )
        if x.dtype != self.up.dtype and not torch.is_autocast_enabled(x.device.type):
            raise TypeError(f"x has dtype {x.dtype}, but the experts have {self.up.dtype}")

    def extra_repr(self) -> str:
        return f"up={tuple(self.up.shape)}, down={tuple(self.down.shape)}, gated={self.gated}"


def _check_weights(up: Tensor, down: Tensor) -> None:
    for name, weight in (("up", up), ("down", down)):
        if not isinstance(weight, Tensor) or not weight.is_floating_point():
            raise TypeError(
                f"{name} must be a tensor of floats, with the experts on its first axis"
            )
    if down.dim() != 3:
        raise ValueError(f"down has shape {tuple(down.shape)}, but must be (experts, H, I)")
    experts, width, inner = down.shape
    plain, gated = (experts, inner, width), (experts, 2 * inner, width)
    if up.shape not in (plain, gated):
        raise ValueError(
            f"up has shape {tuple(up.shape)}, but must be {plain}, or {gated} with a gate, "
            f"since down is {tuple(down.shape)}"
        )
    if up.dtype != down.dtype:
        raise TypeError(f"up has dtype {up.dtype}, but down has {down.dtype}")


def _parts(rows: Tensor, counts: Sequence[int]) -> Iterator[tuple[int, Tensor]]:
    run = [index for index, count in enumerate(counts) if count or torch.is_grad_enabled()]
    return zip(run, rows.split_with_sizes([counts[index] for index in run]), strict=True)


def _joined(rows: Tensor, results: Sequence[Tensor]) -> Tensor:
    """The empty part keeps the result in the graph of `rows`, whatever the experts do."""
    return torch.cat([rows[:0], *results]).to(rows.dtype)
