"""Megatron's column- and row-parallel linear layers, on plain tensors."""

from typing import Any, ClassVar, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import Linear, Parameter

from comm_ops.nn.products import column_product, row_product
from comm_ops.nn.split import Group, Split
from comm_ops.pytorch.groups import member_group
from comm_ops.pytorch.tensor_kinds import dtensors_in

Layer = TypeVar("Layer", bound="_ParallelLinear")


class _ParallelLinear(torch.nn.Module):
    _split_axis: ClassVar[int]
    """Of the weight, which is (out_features, in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool,
        sequence_parallel: bool,
        sequence_dim: int,
        group: Group,
        device: Any,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        if not isinstance(bias, int):
            raise TypeError(f"bias must be True or False, not {bias!r}. Pass a group as group=")
        if type(sequence_dim) is not int or sequence_dim == -1:
            raise ValueError(
                "sequence_dim must be an axis before the last, such as 0 for (S, B, H) or 1 for "
                f"(B, S, H), not {sequence_dim!r}"
            )
        whole = Linear(in_features, out_features, bias, "meta", dtype)
        self.in_features, self.out_features = in_features, out_features
        self.sequence_parallel, self.sequence_dim = sequence_parallel, sequence_dim
        self._split = Split(whole.weight.size(self._split_axis), group)
        self.register_parameter("weight", None)
        self.register_parameter("bias", None)
        for name, part in self._parts_of(whole).items():
            setattr(self, name, Parameter(torch.empty(part.shape, device=device, dtype=dtype)))
        self.reset_parameters()

    weight: Parameter
    bias: Parameter | None

    @classmethod
    def from_linear(cls: type[Layer], linear: Linear, **options: Any) -> Layer:
        """A copy of this rank's part of a layer that all ranks have. It draws no random numbers."""
        if not isinstance(linear, Linear) or type(linear).forward is not Linear.forward:
            raise TypeError(
                f"from_linear takes an unsplit torch.nn.Linear, and {type(linear).__name__} "
                "computes something else: put its weight and bias into one first"
            )
        if dtensors_in(linear.parameters()):
            raise TypeError(
                "from_linear takes an unsplit torch.nn.Linear, but this one holds DTensors: pass "
                "it before parallelize_module or fully_shard splits it"
            )
        device, dtype = options.pop("device", None), options.pop("dtype", None)
        sizes = linear.weight.size(1), linear.weight.size(0), linear.bias is not None
        layer = cls(*sizes, device="meta", **options)
        for name, part in layer._parts_of(linear).items():
            copy = part.to(device, dtype, copy=True, memory_format=torch.contiguous_format)
            setattr(layer, name, Parameter(copy, getattr(linear, name).requires_grad))
        return layer.train(linear.training)

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draws a whole nn.Linear and keeps a part, so the rank count does not change a model."""
        sizes = self.in_features, self.out_features, self.bias is not None
        whole = Linear(*sizes, self.weight.device, self.weight.dtype)
        for name, part in self._parts_of(whole).items():
            getattr(self, name).copy_(part)

    def extra_repr(self) -> str:
        sequence = f", sequence_dim={self.sequence_dim}" if self.sequence_parallel else ""
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, ranks={self._split.ranks}{sequence}"
        )

    def _require_plain(self, input: Tensor) -> None:
        if type(input) is not Tensor and dtensors_in((input,)):
            self._split.refuse(
                f"the input is a DTensor, but {type(self).__name__} takes plain tensors: pass its "
                ".to_local(), or split an nn.Linear with the styles of comm_ops.nn"
            )

    def _parts_of(self, whole: Linear) -> dict[str, Tensor]:
        parts = {"weight": self._split.own(whole.weight.detach(), self._split_axis)}
        if whole.bias is not None:
            bias = whole.bias.detach()
            parts["bias"] = self._split.own(bias, 0) if self._split_axis == 0 else bias
        return parts


class ColumnParallelLinear(_ParallelLinear):
    """An nn.Linear of which each rank holds and computes some of the output features.

    The input is the same on all ranks, or with `sequence_parallel` this rank's part of the axis
    `sequence_dim`. `gather_output` gives every rank all the output features.
    """

    _split_axis = 0

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        gather_output: bool = False,
        sequence_parallel: bool = False,
        sequence_dim: int = 0,
        group: Group = None,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            in_features, out_features, bias, sequence_parallel, sequence_dim, group, device, dtype
        )
        self.gather_output = gather_output

    def forward(self, input: Tensor) -> Tensor:
        self._require_plain(input)
        sequence_dim = self.sequence_dim if self.sequence_parallel else None
        output = column_product(input, self.weight, self.bias, self._split, sequence_dim)
        return self._split.gather(output) if self.gather_output else output

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, gather_output={self.gather_output}"


class RowParallelLinear(_ParallelLinear):
    """An nn.Linear of which each rank holds some of the input features, and all of the bias.

    The input has this rank's features, or without `input_is_parallel` all of them. The output is
    the same on all ranks, or with `sequence_parallel` this rank's part of the axis `sequence_dim`.
    """

    _split_axis = 1

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        input_is_parallel: bool = True,
        sequence_parallel: bool = False,
        sequence_dim: int = 0,
        group: Group = None,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            in_features, out_features, bias, sequence_parallel, sequence_dim, group, device, dtype
        )
        self.input_is_parallel = input_is_parallel

    def reset_parameters(self) -> None:
        """All ranks must call it. They take the first rank's bias, even if their seeds differ."""
        super().reset_parameters()
        group = member_group(self._split.group)
        # A group for cards carries no CPU tensors, and none carries meta tensors.
        if self.bias is not None and torch.device(self.bias.device.type) in group._device_types:
            dist.broadcast(self.bias.detach(), dist.get_global_rank(group, 0), group)

    def forward(self, input: Tensor) -> Tensor:
        self._require_plain(input)
        part = input if self.input_is_parallel else self._split.scatter(input)
        sequence_dim = self.sequence_dim if self.sequence_parallel else None
        return row_product(part, self.weight, self.bias, self._split, sequence_dim)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, input_is_parallel={self.input_is_parallel}"
