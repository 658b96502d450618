"""How the features of a linear layer are shared among the ranks of a group."""

from typing import NoReturn

import torch
from torch import Tensor
from torch.distributed import ProcessGroup
from torch.distributed.device_mesh import DeviceMesh
from torch.nn.functional import pad

from comm_ops.pytorch import collectives
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.failures import tell_peers
from comm_ops.pytorch.groups import member_group

Group = ProcessGroup | DeviceMesh | None


class Split:
    """`length` features, shared as torch.chunk and DTensor do it: the last ranks may have fewer."""

    def __init__(self, length: int, group: Group) -> None:
        member = member_group(group)
        # A name can be copied and pickled with a module, and a group cannot.
        self.group = "" if group is None else member.group_name
        self.ranks, self.length = member.size(), length
        self.is_even = length % self.ranks == 0
        self.widest = -(-length // self.ranks)
        self.has_empty_part = (self.ranks - 1) * self.widest >= length
        self.start = min(member.rank() * self.widest, length)
        self.width = min(self.widest, length - self.start)

    def own(self, whole: Tensor, axis: int) -> Tensor:
        """A view of this rank's part of a weight."""
        return whole.narrow(axis, self.start, self.width)

    def gather(self, part: Tensor) -> Tensor:
        """All features, along the last axis. Every rank must have the same gradient of them."""
        if self.width < self.widest:
            part = pad(part, (0, self.widest - self.width))
        parts = collectives.gather_from_group(part.unsqueeze(0), self.group).unbind()
        lengths = [max(self.length - rank * self.widest, 0) for rank in range(self.ranks)]
        return torch.cat([each[..., :most] for each, most in zip(parts, lengths, strict=True)], -1)

    def scatter(self, whole: Tensor) -> Tensor:
        """This rank's features of a tensor that all ranks have. Each gets the whole gradient."""
        if whole.dim() == 0 or whole.size(-1) != self.length:
            self.refuse(
                f"the input has shape {tuple(whole.shape)}, but this layer takes all "
                f"{self.length} features on every rank. If it is the output of a column-parallel "
                "layer, pass input_is_parallel=True, or input_layouts=Shard(-1) to a style"
            )
        if not (whole.requires_grad and torch.is_grad_enabled()):
            return self.own(whole, -1)
        if not self.is_even:
            whole = pad(whole, (0, self.ranks * self.widest - self.length))
        parts = whole.unflatten(-1, (self.ranks, self.widest)).movedim(-2, 0)
        return collectives.scatter_to_group(parts, self.group).squeeze(0)[..., : self.width]

    def refuse(self, reason: str) -> NoReturn:
        """As in an operator, peers that did not fail must not pair with this rank's next call."""
        error = ValueError(reason)
        if not torch.compiler.is_dynamo_compiling():
            tell_peers(lambda: [connection_of(self.group)], error)
        raise error
