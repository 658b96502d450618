"""A call on DTensors: the same call on their local tensors, with the declared placements.

This imports torch.distributed.tensor, which is slow, so import it only once there is a DTensor.

Local calls give the gradients of the sum of all ranks' losses, but a replicated DTensor stands for
one value. So its uses count once, and the ranks' gradients of a replicated input are added up.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from comm_ops.declaration import Input, Operator
from comm_ops.declaration.parameters import Tensor
from comm_ops.declaration.pytorch_fields import PARTIAL, has_leading_axes
from comm_ops.errors import ShapeError
from comm_ops.pytorch.autocast import cast_inputs
from comm_ops.pytorch.checks import Outputs, check_options, refuse_dtensors_with_out
from comm_ops.pytorch.collectives import copy_to_group
from comm_ops.pytorch.derivatives import has_identity_backward
from comm_ops.pytorch.dtensor_versions import watch_for_changes
from comm_ops.pytorch.forms import BACKWARD, is_ordinary, options_of
from comm_ops.pytorch.graph_caches import add_rank_to_cache_keys
from comm_ops.pytorch.groups import choices_in, group_of_mesh, member_group
from comm_ops.pytorch.outputs import only_present
from comm_ops.pytorch.tensor_kinds import is_rehearsal

LocalCall = Callable[[Sequence[Any], dist.ProcessGroup, dict[str, str]], Outputs]
"""Takes the local inputs, the group and the options."""


def call(
    operator: Operator, inputs: Sequence[Any], group: Any, out: Any, local_call: LocalCall
) -> Outputs:
    mesh = _checked_mesh(operator, inputs)
    refuse_dtensors_with_out(out)
    member = _checked_group(mesh, group)
    for declared, tensor in zip(operator.inputs, inputs, strict=True):
        if isinstance(tensor, DTensor):
            _check_placement(operator, declared, tensor)
    if is_rehearsal():
        add_rank_to_cache_keys(member)
    # With the identity, the call itself takes a replicated gradient, and saves an all-reduce.
    identity = has_identity_backward(operator)
    local_inputs = [
        _local_input(operator, declared, each, member, identity)
        if isinstance(each, DTensor)
        else each
        for declared, each in zip(operator.inputs, cast_inputs(operator, inputs), strict=True)
    ]
    try:
        results = local_call(local_inputs, member, {BACKWARD: "identity"} if identity else {})
    except ShapeError as error:
        error.args = (f"{error} (these are the shapes of one rank's local tensors)",)
        raise
    outputs = []
    for output, result in zip(operator.outputs, results, strict=True):
        if result is not None:
            placement = _placement_of(operator, output, result.dim())
            if placement.is_replicate() and not identity and result.requires_grad:
                result = _Summand.apply(result, member.rank(), False)
            result = DTensor.from_local(result, mesh, [placement], run_check=False)
        outputs.append(result)
    for result in only_present(results):
        watch_for_changes(result, (*inputs, *outputs))
    return tuple(outputs)


def through_torch_ops(
    operator: Operator,
    entry: Callable[..., Any],
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Any:
    """`entry` is the operator's own way into torch's dispatcher."""
    inputs = [each.name for each in operator.inputs]
    names = [
        *inputs,
        *(each.name for each in operator.attributes),
        "group_name",
        *options_of(operator),
    ]
    _require_placements(operator)
    given = dict(zip(names, arguments, strict=False))
    if len(given) < len(arguments) or given.keys() & keywords or {*inputs} - {*given, *keywords}:
        return entry(*arguments, **keywords)  # It says what does not fit the schema.
    given |= keywords
    check_options(operator, given)

    def local_call(local: Sequence[Any], group: Any, options: dict[str, str]) -> Outputs:
        local_arguments = {**given, **dict(zip(inputs, local, strict=True)), **options}
        results = entry(**local_arguments | {"group_name": group.group_name})
        return results if isinstance(results, tuple) else (results,)

    outputs = call(operator, [given[e] for e in inputs], given.get("group_name"), None, local_call)
    return outputs[0] if len(outputs) == 1 else outputs


def _require_placements(operator: Operator) -> None:
    if not (operator.placements and operator.communicates and is_ordinary(operator)):
        raise TypeError(
            f"{operator.name} takes no DTensors: pass each one's .to_local(), with its "
            ".device_mesh as group"
        )


def _checked_mesh(operator: Operator, inputs: Sequence[Any]) -> DeviceMesh:
    _require_placements(operator)
    pairs = list(zip(operator.inputs, inputs, strict=True))
    first, mesh = next((e.name, t.device_mesh) for e, t in pairs if isinstance(t, DTensor))
    if mesh.ndim != 1:
        raise ValueError(
            f"{first} is on a DeviceMesh of {mesh.ndim} dimensions, but a call runs over one: pass "
            f"DTensors on one dimension of it, or each one's .to_local() with "
            f"group={choices_in(mesh)}"
        )
    for declared, tensor in pairs:
        name = declared.name
        if isinstance(tensor, DTensor):
            if tensor.device_mesh != mesh:
                raise ValueError(
                    f"{name} is on {tensor.device_mesh}, but {first} is on {mesh}: pass "
                    f"distribute_tensor({name}.full_tensor(), {first}.device_mesh, "
                    f"[{_text_of(_placement_of(operator, declared, tensor.dim()))}])"
                )
        elif isinstance(tensor, torch.Tensor):
            raise TypeError(
                f"{name} is a plain tensor, but {first} is a DTensor: pass "
                f"DTensor.from_local({name}, {first}.device_mesh, "
                f"[{_text_of(_placement_of(operator, declared, tensor.dim()))}]), "
                "or pass only plain tensors"
            )
    return mesh


def _checked_group(mesh: DeviceMesh, group: Any) -> dist.ProcessGroup:
    own = group_of_mesh(mesh, "the mesh of the DTensors")
    if group is None or (isinstance(group, str) and not group):
        return own
    given = member_group(group)
    ranks, own_ranks = map(dist.get_process_group_ranks, (given, own))
    if ranks != own_ranks:
        raise ValueError(
            f"group has the ranks {ranks}, but the DTensors are on {own_ranks}: leave group out, "
            "or pass their .device_mesh"
        )
    return given


def _placement_of(operator: Operator, declared: Tensor, axes: int) -> Placement:
    """For a summand, the one that models have: a replicated bias."""
    axis = operator.placements.get(declared.name)
    return Shard(axis % max(axes, 1)) if isinstance(axis, int) else Replicate()


def _text_of(placement: Placement) -> str:
    return f"Shard({placement.dim})" if type(placement) is Shard else repr(placement)


def _check_placement(operator: Operator, declared: Input, tensor: DTensor) -> None:
    name, (given,) = declared.name, tensor.placements
    wanted = _placement_of(operator, declared, tensor.dim())
    if type(given) is Shard:
        given = Shard(given.dim % tensor.dim())
    allowed = [wanted, *[Partial()] * (operator.placements.get(name) == PARTIAL)]
    # Their subclasses lay values out in other ways, and may compare as equal.
    if not any(type(given) is type(each) and given == each for each in allowed):
        advice = f"{name}.redistribute(placements=[{_text_of(wanted)}])"
        inner = range(1, 1 + tensor.dim() - len(declared.rule.dims))
        is_gathered = wanted == Shard(0) and has_leading_axes(operator, declared)
        if is_gathered and type(given) is Shard and given.dim in inner:
            advice = f"{name}.transpose(0, {given.dim}), which moves no data, or {advice}"
        raise ValueError(
            f"{name} has the placement {_text_of(given)}, but {operator.name} needs "
            f"{' or '.join(map(_text_of, allowed))}: pass {advice}"
        )
    ranks = tensor.device_mesh.size()
    if isinstance(wanted, Shard) and tensor.size(wanted.dim) % ranks:
        raise ValueError(
            f"{name} has shape {tuple(tensor.shape)}, so its {ranks} shards along axis "
            f"{wanted.dim} are uneven: pad that axis to a multiple of {ranks}"
        )


def _local_input(
    operator: Operator, declared: Input, tensor: DTensor, group: dist.ProcessGroup, identity: bool
) -> torch.Tensor:
    (placement,) = tensor.placements
    local = tensor.to_local(grad_placements=[Replicate()] if placement.is_partial() else None)
    if not placement.is_replicate():
        return local
    if operator.placements.get(declared.name) == PARTIAL:
        return _Summand.apply(local, group.rank(), True)
    has_whole_gradient = identity and declared.replicated
    if local.requires_grad and torch.is_grad_enabled() and not has_whole_gradient:
        return copy_to_group(local, group.group_name)
    return local


class _Summand(torch.autograd.Function):
    """Makes a replicated value a sum over ranks: rank 0 has the value, and the others zeros.

    It does so either to the tensor or to its gradient, and leaves the other as it is.
    """

    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor, rank: int, now: bool) -> torch.Tensor:
        ctx.rank, ctx.now = rank, now
        return torch.zeros_like(tensor) if now and rank else tensor.view_as(tensor)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        return _Summand.apply(gradient, ctx.rank, not ctx.now), None, None
