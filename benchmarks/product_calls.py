"""The grouped and quantised operators on tensors of their own, and their products alone."""

import functools
from collections.abc import Sequence
from functools import partial

import torch

from benchmarks.torch_products import fastest_way, laid_out
from comm_ops.bench.pages import Pages
from comm_ops.bench.points import Point, case_of
from comm_ops.bench.timing import Run, in_turn
from comm_ops.cases.calls import calls_of
from comm_ops.control.group import Group
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import load_unfused
from comm_ops.declaration.shapes import Shape
from comm_ops.operators.torch_grouped import rows_by_expert
from comm_ops.operators.torch_product import Way, plain
from comm_ops.pytorch import api

QUANTISED = "quant_matmul_all_reduce"
SEND_FIRST, SEND_LAST = "allto_allv_grouped_mat_mul", "grouped_mat_mul_allto_allv"
PRODUCTS, FLOAT32_PRODUCTS = "products alone", "the same on operands kept in float32"


class Quantised:
    """Each call is bound to the placement that the pages have when it is asked for."""

    def __init__(self, group: Group, shape: Shape, transposed: bool, pages: Pages) -> None:
        m, k, n = shape
        draw = partial(torch.randint, -128, 128, dtype=torch.int8)
        scale, per_token = (torch.rand(n) / 1e4).bfloat16(), torch.rand(m)
        self._drawn = (draw((m, k)), laid_out((k, n), transposed, draw), scale, per_token)
        self._group, self._pages, self._shape = group.torch_group("gloo"), pages, (m, n)

    def fused(self) -> Run:
        x1, x2, scale, per_token = _placed_inputs(self._pages, self._drawn)
        inputs = (x1, x2, scale, None, None, per_token)
        return partial(api.function_of(QUANTISED), *inputs, group=self._group, out=self.out())

    def out(self, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
        return self._pages.tensor(dtype, self._shape, dtype, ("output", 0), kept_rows=0)

    def products(self, with_float32: bool) -> dict[str, Run]:
        out, (x1, x2, *_) = self.out(torch.int32), _placed_inputs(self._pages, self._drawn)
        name, way = self.fastest
        run = way(out.zero_(), x1, x2)
        run()
        assert torch.equal(out[:, :64].double(), x1.double() @ x2[:, :64].double()), name
        return {PRODUCTS: run}

    @functools.cached_property
    def fastest(self) -> tuple[str, Way]:
        return fastest_way(torch.empty(self._shape, dtype=torch.int32), *self._drawn[:2])

    @functools.cached_property
    def expected(self) -> torch.Tensor:
        *first, per_token = self._drawn
        unfused = load_unfused(find_operator(QUANTISED))
        return unfused(*first, None, None, per_token, group=self._group)


class Grouped:
    """Each call is bound to the placement that the pages have when it is asked for."""

    def __init__(
        self,
        name: str,
        group: Group,
        shape: Shape,
        routing: str,
        pages: Pages,
        transposed: bool = False,
    ) -> None:
        self._operator = operator = find_operator(name)
        case = case_of(operator, Point(shape, "bfloat16", {"routing": routing}))
        resolved = calls_of(operator, case, group.members, "cpu")[0].on(group.rank)
        x, weight, self._shape = (spec.shape for spec in resolved.tensors.values())
        draw = partial(torch.randn, dtype=torch.bfloat16)
        self._drawn, self._pages = (draw(x), laid_out(weight, transposed, draw)), pages
        self._keywords = {**resolved.attributes, "group": group.torch_group("gloo")}
        counts = resolved.attributes["recv_counts" if name == SEND_FIRST else "send_counts"]
        self._lengths = rows_by_expert(counts, weight[0])

    def fused(self) -> Run:
        out = (self.out().zero_(), *[None] * (len(self._operator.outputs) - 1))
        inputs = _placed_inputs(self._pages, self._drawn)
        return partial(api.function_of(self._operator.name), *inputs, **self._keywords, out=out)

    def out(self) -> torch.Tensor:
        return self._pages.tensor("out", self._shape, torch.bfloat16, ("output", 0), kept_rows=0)

    def products(self, with_float32: bool) -> dict[str, Run]:
        pages, (wide_out, *wide_operands) = self._pages, self._wide
        rows = pages.copy_of("rows", self._rows, ("input", 0))
        out = pages.tensor("products", wide_out.shape, rows.dtype, ("output", 0), kept_rows=0)
        narrow = self._by_expert(out.zero_(), rows, _placed_inputs(pages, self._drawn)[1])
        runs = {PRODUCTS: in_turn([self.fastest[1](*each) for each in narrow])}
        runs[PRODUCTS]()
        _require_close(out, wide_out)
        if with_float32:
            wide = self._by_expert(
                pages.tensor("wide", out.shape, wide_out.dtype, ("output", 0), kept_rows=0),
                *_placed_inputs(pages, wide_operands, "wide"),
            )
            runs[FLOAT32_PRODUCTS] = in_turn([plain(*each) for each in wide])
        return runs

    @functools.cached_property
    def fastest(self) -> tuple[str, Way]:
        narrow = self._by_expert(self._wide[0].bfloat16(), self._rows, self._drawn[1])
        return fastest_way(*max(narrow, key=lambda operands: len(operands[0])))

    @functools.cached_property
    def expected(self) -> torch.Tensor:
        wide = (each.float() for each in self._drawn)
        return load_unfused(self._operator)(*wide, **self._keywords)[0]

    @functools.cached_property
    def _rows(self) -> torch.Tensor:
        return torch.randn(sum(self._lengths), self._drawn[1].shape[1], dtype=torch.bfloat16)

    @functools.cached_property
    def _wide(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The products in float32, and their operands."""
        rows, weight = self._rows.float(), self._drawn[1].float()
        out = rows.new_empty(len(rows), weight.shape[2])
        for operands in self._by_expert(out, rows, weight):
            plain(*operands)()
        return out, rows, weight

    def _by_expert(
        self, out: torch.Tensor, rows: torch.Tensor, weights: torch.Tensor
    ) -> list[tuple[torch.Tensor, ...]]:
        every = zip(out.split(self._lengths), rows.split(self._lengths), weights, strict=True)
        return [each for each in every if len(each[0])]


def checked_fused(calls: Quantised | Grouped) -> Run:
    run = calls.fused()
    calls.out().zero_()
    run()
    _require_close(calls.out(), calls.expected)
    return run


def _placed_inputs(
    pages: Pages, inputs: Sequence[torch.Tensor], purpose: str = "input"
) -> list[torch.Tensor]:
    return [
        pages.copy_of((purpose, index), each, ("input", index)) for index, each in enumerate(inputs)
    ]


def _require_close(actual: torch.Tensor, expected: torch.Tensor) -> None:
    """To a few roundings of the largest element. `comm-ops run` has the strict bounds."""
    error = (actual.float() - expected.float()).abs().max() / expected.abs().max()
    assert error <= 2**-6, f"an element is off by {error:.2g} of the largest"
