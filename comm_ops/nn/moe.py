"""A mixture of experts of which each rank holds a share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.distributed import ProcessGroup

from comm_ops.control.progress import PeerError
from comm_ops.declaration import Operator
from comm_ops.errors import ShapeError
from comm_ops.nn.experts import ExpertList, StackedExperts
from comm_ops.nn.routes import ExactRoute, PairRoute
from comm_ops.nn.split import Group
from comm_ops.pytorch.collectives import gather_numbers
from comm_ops.pytorch.connection import connection_of
from comm_ops.pytorch.failures import tell_peers
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.tensor_kinds import refuse_tracing
from comm_ops.pytorch.torch_ops import OPERATORS

Experts = Iterable[torch.nn.Module] | StackedExperts

_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_ID_DTYPES = (torch.int32, torch.int64, torch.int16, torch.int8, torch.uint8)
_INT32 = torch.iinfo(torch.int32)


def local_experts(expert_count: int, group: Group = None) -> range:
    """The ids of the experts that this rank holds."""
    member = member_group(group)
    if expert_count < 1 or expert_count % member.size():
        raise ValueError(
            f"there are {expert_count} experts, but each of the {member.size()} ranks must hold "
            "the same number of them, and at least one"
        )
    share = expert_count // member.size()
    return range(member.rank() * share, (member.rank() + 1) * share)


class ExpertParallelMoE(torch.nn.Module):
    """Gives each token the weighted sum of what its experts make of it, wherever they are.

    `experts` are this rank's: modules that map (rows, H) to (rows, H), or a `StackedExperts`. All
    ranks hold as many, in the order of the ranks. `max_tokens` bounds a rank's batch, which only
    NPU tensors need.
    """

    def __init__(
        self, experts: Experts, group: Group = None, max_tokens: int | None = None
    ) -> None:
        super().__init__()
        if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 1):
            raise ValueError(f"max_tokens must be None or at least 1, not {max_tokens!r}")
        member = member_group(group)
        self.experts = _as_module(experts)
        self.expert_count = len(self.experts) * member.size()
        self.local_experts = local_experts(self.expert_count, member)
        self.max_tokens = max_tokens
        # A name can be copied and pickled with the module, and a group cannot.
        self._group_name = "" if group is None else member.group_name

    @classmethod
    def split(
        cls, experts: Experts, group: Group = None, max_tokens: int | None = None
    ) -> "ExpertParallelMoE":
        """From all of a layer's experts. It keeps this rank's share."""
        whole = _as_module(experts)
        mine = local_experts(len(whole), group)
        share = whole.share(mine) if isinstance(whole, StackedExperts) else (whole[e] for e in mine)
        return cls(share, group, max_tokens)

    def forward(self, x: Tensor, expert_ids: Tensor, weights: Tensor) -> Tensor:
        """`x` is (..., H), and the router's `expert_ids` and `weights` are (..., K).

        Every rank must call it, one with no tokens too.
        """
        if torch.compiler.is_dynamo_compiling():
            # The experts' shapes depend on the routing.
            return torch.compiler.disable(self.forward)(x, expert_ids, weights)
        refuse_tracing("ExpertParallelMoE", "the shapes of its experts depend on the routing")
        group = member_group(self._group_name)
        # As in dispatch, one rank's wrong sizes leave the group usable.
        _told(group, OPERATORS["moe_distribute_dispatch_v2"], self._check, x, expert_ids, weights)
        tokens, ids, scales = (e.reshape(-1, e.size(-1)) for e in (x, expert_ids, weights))
        if ids.dtype == torch.int64:
            # An id that is far out of range must not wrap round into it.
            ids = ids.clamp(_INT32.min, _INT32.max)
        run = self._run_on_host if x.is_cpu else self._run_on_card
        return run(tokens, ids.int(), scales, group).view(x.shape)

    def extra_repr(self) -> str:
        return f"experts {self.local_experts[0]} to {self.local_experts[-1]} of {self.expert_count}"

    def _run_on_host(self, x: Tensor, ids: Tensor, weights: Tensor, group: ProcessGroup) -> Tensor:
        recording = torch.is_grad_enabled()
        trains = recording and any(
            e.requires_grad for e in (x, weights, *self.experts.parameters())
        )
        own = _Batch(
            x.size(0), _DTYPES.index(x.dtype), recording, recording and x.requires_grad, trains
        )
        batches = _gather_batches(own, group)
        # The backward pass communicates, so every rank must have the parts that any rank has.
        if not own.x_requires_grad and any(each.x_requires_grad for each in batches):
            x = x.detach().requires_grad_()
        kind = PairRoute if x.itemsize == 2 else ExactRoute
        route = kind(x, ids, self.expert_count, max(each.tokens for each in batches), group)
        results = _told(group, None, self.experts, route.rows, route.counts)
        if not results.requires_grad and any(each.trains for each in batches):
            results.requires_grad_()
        return route.combine(results, weights)

    def _run_on_card(self, x: Tensor, ids: Tensor, weights: Tensor, group: ProcessGroup) -> Tensor:
        """CANN wants one bound for all calls on a group, and a token from every rank."""
        assert self.max_tokens
        if not (count := x.size(0)):
            ids = torch.arange(ids.size(1), dtype=ids.dtype, device=ids.device)[None]
            x, weights = x.new_zeros(1, x.size(1)), weights.new_zeros(ids.shape)
        route = PairRoute(x, ids, self.expert_count, self.max_tokens, group)
        return route.combine(self.experts(route.rows, route.counts), weights)[:count]

    def _check(self, x: Any, expert_ids: Any, weights: Any) -> None:
        for name, tensor, dtypes in (
            ("x", x, _DTYPES),
            ("expert_ids", expert_ids, _ID_DTYPES),
            ("weights", weights, _DTYPES),
        ):
            if not isinstance(tensor, Tensor):
                raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")
            if tensor.dtype not in dtypes:
                wanted = " or ".join(map(str, dtypes))
                raise TypeError(f"{name} has dtype {tensor.dtype}, but must have {wanted}")
            if tensor.device != x.device:
                raise ValueError(f"{name} is on device {tensor.device}, but x is on {x.device}")
            if not tensor.dim() or not tensor.size(-1):
                raise ShapeError(
                    f"{name} has shape {tuple(tensor.shape)}, but needs a last axis with elements"
                )
        if expert_ids.shape[:-1] != x.shape[:-1] or weights.shape != expert_ids.shape:
            raise ShapeError(
                f"expert_ids and weights have shapes {tuple(expert_ids.shape)} and "
                f"{tuple(weights.shape)}, but both must be (..., K) with the leading axes of x, "
                f"{tuple(x.shape[:-1])}"
            )
        if self.max_tokens and (count := x.shape[:-1].numel()) > self.max_tokens:
            raise ShapeError(f"x has {count} tokens, but max_tokens is {self.max_tokens}")
        if not x.is_cpu and (x.itemsize != 2 or not self.max_tokens):
            raise ValueError(
                f"on {x.device.type}, the layer needs max_tokens, and x in float16 or bfloat16"
            )
        if isinstance(self.experts, StackedExperts):
            self.experts.check_tokens(x)


class _Batch(NamedTuple):
    """What a rank tells the others before a call."""

    tokens: int
    dtype: int
    recording: int
    x_requires_grad: int
    trains: int


def _gather_batches(own: _Batch, group: ProcessGroup) -> list[_Batch]:
    numbers = gather_numbers(group, own, "an MoE layer")
    batches = [_Batch(*numbers[at : at + len(own)]) for at in range(0, len(numbers), len(own))]
    if any(each.dtype != own.dtype for each in batches):
        raise _disagreement("the dtype of x", [_DTYPES[each.dtype] for each in batches], group)
    if any(each.trains for each in batches) and not all(each.recording for each in batches):
        raise _disagreement("torch.is_grad_enabled()", [bool(e.recording) for e in batches], group)
    return batches


def _disagreement(about: str, values: list[Any], group: ProcessGroup) -> PeerError:
    by_rank = dict(zip(torch.distributed.get_process_group_ranks(group), values, strict=True))
    told = "; ".join(f"rank {rank} has {value}" for rank, value in by_rank.items())
    return PeerError(f"ranks of an MoE layer disagree about {about}: {told}", by_rank)


def _told(group: ProcessGroup, operator: Operator | None, step: Any, *arguments: Any) -> Any:
    """If the step raises, the peers that wait in the next call hear of it."""
    try:
        return step(*arguments)
    except BaseException as error:
        tell_peers(lambda: [connection_of(group)], error, operator)
        raise


def _as_module(experts: Experts) -> ExpertList | StackedExperts:
    if isinstance(experts, StackedExperts):
        return experts
    if isinstance(experts, Tensor | torch.nn.Sequential) or not isinstance(experts, Iterable):
        raise TypeError(
            f"experts must be a list of modules or a StackedExperts, not {type(experts).__name__}"
        )
    modules = list(experts)
    for index, each in enumerate(modules):
        if not isinstance(each, torch.nn.Module):
            raise TypeError(
                f"experts[{index}] must be a torch.nn.Module, not {type(each).__name__}"
            )
    return ExpertList(modules)
