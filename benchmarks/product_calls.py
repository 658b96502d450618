"""The grouped and quantised operators on tensors of their own, and their products alone."""

from functools import partial

import torch

from benchmarks.torch_products import fastest_way, laid_out, plain
from comm_ops.bench.points import Point, case_of
from comm_ops.bench.timing import Run, in_turn
from comm_ops.cases.calls import calls_of
from comm_ops.control.group import Group
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import load_unfused
from comm_ops.declaration.shapes import Shape
from comm_ops.operators.torch_grouped import rows_by_expert
from comm_ops.pytorch import api

QUANTISED = "quant_matmul_all_reduce"
SEND_FIRST, SEND_LAST = "allto_allv_grouped_mat_mul", "grouped_mat_mul_allto_allv"
PRODUCTS, FLOAT32_PRODUCTS = "products alone", "the same on operands kept in float32"


class Quantised:
    def __init__(self, group: Group, shape: Shape, transposed: bool) -> None:
        m, k, n = shape
        draw = partial(torch.randint, -128, 128, dtype=torch.int8)
        self._x1, self._x2 = draw((m, k)), laid_out((k, n), transposed, draw)
        scale, per_token = (torch.rand(n) / 1e4).bfloat16(), torch.rand(m)
        self._inputs = (self._x1, self._x2, scale, None, None, per_token)
        self._group, self._out = group.torch_group("gloo"), torch.empty(m, n, dtype=scale.dtype)

    def fused(self) -> Run:
        return partial(api.function_of(QUANTISED), *self._inputs, group=self._group, out=self._out)

    def products(self) -> tuple[dict[str, Run], str]:
        """Also says which of torch's ways is the fastest."""
        out = torch.empty_like(self._out, dtype=torch.int32)
        name, way = fastest_way(out, self._x1, self._x2)
        run = way(out, self._x1, self._x2)
        run()
        assert torch.equal(out[:, :64].double(), self._x1.double() @ self._x2[:, :64].double()), (
            name
        )
        return {PRODUCTS: run}, name

    def require_right(self) -> None:
        expected = load_unfused(find_operator(QUANTISED))(*self._inputs, group=self._group)
        _require_close(self._out, expected)


class Grouped:
    def __init__(
        self, name: str, group: Group, shape: Shape, routing: str, transposed: bool = False
    ) -> None:
        self._operator = operator = find_operator(name)
        case = case_of(operator, Point(shape, "bfloat16", {"routing": routing}))
        resolved = calls_of(operator, case, group.members, "cpu")[0].on(group.rank)
        x, weight, out = (spec.shape for spec in resolved.tensors.values())
        draw = partial(torch.randn, dtype=torch.bfloat16)
        self._x, self._weight = draw(x), laid_out(weight, transposed, draw)
        self._out = torch.zeros(out, dtype=torch.bfloat16)
        self._keywords = {**resolved.attributes, "group": group.torch_group("gloo")}
        counts = resolved.attributes["recv_counts" if name == SEND_FIRST else "send_counts"]
        self._lengths = rows_by_expert(counts, len(self._weight))

    def fused(self) -> Run:
        out = (self._out, *[None] * (len(self._operator.outputs) - 1))
        function = api.function_of(self._operator.name)
        return partial(function, self._x, self._weight, **self._keywords, out=out)

    def products(self) -> tuple[dict[str, Run], str]:
        """Also says which of torch's ways is the fastest."""
        _, k, n = self._weight.shape
        rows = torch.randn(sum(self._lengths), k, dtype=torch.bfloat16)
        out = rows.new_empty(len(rows), n)
        narrow = self._by_expert(out, rows, self._weight)
        wide = self._by_expert(out.float(), rows.float(), self._weight.float())
        name, way = fastest_way(*max(narrow, key=lambda operands: len(operands[0])))
        runs = {
            PRODUCTS: in_turn([way(*each) for each in narrow]),
            FLOAT32_PRODUCTS: in_turn([plain(*each) for each in wide]),
        }
        for run in runs.values():
            run()
        _require_close(out, torch.cat([each[0] for each in wide]))
        return runs, name

    def require_right(self) -> None:
        unfused = load_unfused(self._operator)
        expected = unfused(self._x.float(), self._weight.float(), **self._keywords)[0]
        _require_close(self._out, expected)

    def _by_expert(
        self, out: torch.Tensor, rows: torch.Tensor, weights: torch.Tensor
    ) -> list[tuple[torch.Tensor, ...]]:
        every = zip(out.split(self._lengths), rows.split(self._lengths), weights, strict=True)
        return [each for each in every if len(each[0])]


def _require_close(actual: torch.Tensor, expected: torch.Tensor) -> None:
    """To a few roundings of the largest element. `comm-ops run` has the strict bounds."""
    error = (actual.float() - expected.float()).abs().max() / expected.abs().max()
    assert error <= 2**-6, f"an element is off by {error:.2g} of the largest"
