"""Calls that are checked and ready to run: one of fixed sizes, and one that takes any sizes."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import torch

from comm_ops.declaration.shapes import Shape
from comm_ops.pytorch.checks import CheckedCall, Outputs
from comm_ops.pytorch.launchers import ResizingLauncher
from comm_ops.pytorch.looks import Tensors, likeness_test, likeness_test_for_any_sizes
from comm_ops.pytorch.outputs import in_places, may_have_gaps, zeros
from comm_ops.pytorch.size_checks import SizeCheck

# The address of a tensor whose storage was freed is its offset. Real ones are seldom this low.
_SUSPECT_ADDRESS = 1 << 40
# By then, checking the sizes has cost about as much as preparing a call for just these.
_CALLS_UNTIL_SETTLED = 64
_CPU = torch.device("cpu")
_dense_like = partial(torch.empty_like, memory_format=torch.contiguous_format)


class Prepared:
    """`launch(inputs, outputs, addresses)` runs it. `given` are the inputs, and `out` if any."""

    fits: Callable[..., bool]

    def __init__(
        self,
        given: Tensors,
        input_count: int,
        requires_grad: bool,
        launch: Callable[..., None],
        new_outputs: Callable[[], Outputs],
    ) -> None:
        self.input_count, self.requires_grad = input_count, requires_grad
        self.launch, self.new_outputs = launch, new_outputs
        self.known_good: tuple[int, ...] = ()
        self._sizes = [tensor.nbytes for tensor in given]

    def may_lack_storage(self, addresses: Sequence[int]) -> bool:
        return min(compress(addresses, self._sizes), default=_SUSPECT_ADDRESS) < _SUSPECT_ADDRESS

    def has_overlap(self, addresses: Sequence[int]) -> bool:
        """Whether an output shares bytes with another tensor."""
        end_of_any = end_of_outputs = 0
        sizes, input_count = self._sizes, self.input_count
        for index in sorted(range(len(sizes)), key=addresses.__getitem__):
            if size := sizes[index]:
                start = addresses[index]
                if start < (end_of_outputs if index < input_count else end_of_any):
                    return True
                if start + size > end_of_any:
                    end_of_any = start + size
                if index >= input_count:
                    end_of_outputs = start + size
        return False


def of_fixed_sizes(checked: CheckedCall, launcher: Any, given: Tensors, direct: bool) -> Prepared:
    maker = _OutputMaker(checked, direct)
    new_outputs = maker.for_shapes([shape for shape, _ in checked.outputs])
    requires_grad = any(tensor.requires_grad for tensor in given)
    prepared = Prepared(given, len(checked.inputs), requires_grad, launcher.launch, new_outputs)
    prepared.fits = likeness_test(given)
    return prepared


class OfAnySizes:
    """Serves the calls that differ from a checked one only in sizes, as batches and counts do."""

    def __init__(
        self,
        checked: CheckedCall,
        check: SizeCheck,
        launcher: ResizingLauncher,
        given: Tensors,
        direct: bool,
    ) -> None:
        self._check, self._launcher = check, launcher
        self._fits = likeness_test_for_any_sizes(given)
        self._input_count = len(checked.inputs)
        self._requires_grad = any(tensor.requires_grad for tensor in given)
        self._make_outputs = _OutputMaker(checked, direct).make
        self._last_sizes, self._repeats = b"", 0

    @property
    def has_settled(self) -> bool:
        """Whether the sizes have stayed the same for long enough to deserve a call of their own."""
        return self._repeats >= _CALLS_UNTIL_SETTLED

    def unsettle(self) -> None:
        self._repeats = 0

    def prepare(self, given: Tensors, attributes: Sequence[Any]) -> Prepared | None:
        """None for a call of another kind, and for a wrong one."""
        try:
            if not self._fits(given) or (shapes := self._check(given, attributes)) is None:
                return None
            sizes = self._launcher.encode(shapes, attributes)
        except Exception:
            return None  # The full check meets the same fault, and reports it properly.
        self._repeats = self._repeats + 1 if sizes == self._last_sizes else 0
        self._last_sizes = sizes
        return Prepared(
            given,
            self._input_count,
            self._requires_grad,
            partial(self._launcher.launch_resized, sizes),
            partial(self._make_outputs, shapes[self._input_count :]),
        )


class _OutputMaker:
    def __init__(self, checked: CheckedCall, direct: bool) -> None:
        self._dtypes = [dtype for _, dtype in checked.outputs]
        self._zeroed = [not direct and may_have_gaps(each) for each in checked.resolved.outputs]
        self._present = None if all(checked.present) else checked.present

    def make(self, shapes: Sequence[Shape]) -> Outputs:
        outputs = [
            zeros(shape, dtype, _CPU) if zeroed else torch.empty(shape, dtype=dtype, device=_CPU)
            for shape, dtype, zeroed in zip(shapes, self._dtypes, self._zeroed, strict=True)
        ]
        return in_places(outputs, self._present) if self._present else tuple(outputs)

    def for_shapes(self, shapes: Sequence[Shape]) -> Callable[[], Outputs]:
        if self._present or any(self._zeroed):
            return partial(self.make, shapes)
        # empty_like takes half the time of empty. Each model holds one element, however large.
        models = [
            torch.empty((), dtype=dtype, device=_CPU).expand(shape)
            for shape, dtype in zip(shapes, self._dtypes, strict=True)
        ]
        return lambda: tuple(map(_dense_like, models))
