"""Calls of the operators that have gradients, each with the unsplit computation that it equals.

Every rank can make every rank's inputs. A reference takes them all, by input and then by rank, and
gives each rank's outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch

from comm_ops.declaration import find_operator


@dataclass(frozen=True)
class Case:
    name: str
    shapes: Callable
    """By rank, each input's shape, or None, or a pair of a shape and a dtype."""
    reference: Callable
    attributes: Callable = lambda rank: {}
    dtype: torch.dtype = torch.float32
    options: dict = field(default_factory=dict)

    def inputs(self, rank, seed=0):
        tensors, declared = [], find_operator(self.name).inputs
        for index, form in enumerate(self.shapes(rank)):
            has_dtype = form and isinstance(form[-1], torch.dtype)
            shape, dtype = form if has_dtype else (form, self.dtype)
            owner = 0 if declared[index].replicated else rank
            generator = torch.Generator().manual_seed(1000 * seed + 10 * owner + index)
            values = None if form is None else torch.randint(-2, 3, shape, generator=generator)
            tensors.append(None if form is None else values.to(dtype))
        return tensors


def products(x1, x2, bias):
    return [x @ w + (0 if b is None else b) for x, w, b in zip(x1, x2, bias, strict=True)]


def all_gather_matmul(x1, x2, bias):
    rows = [torch.cat(x1) for _ in x1]
    return [*zip(products(rows, x2, bias), rows, strict=True)]


def matmul_reduce_scatter(x1, x2, bias):
    return [(block,) for block in sum(products(x1, x2, bias)).chunk(len(x1))]


def matmul_all_reduce(x1, x2, bias):
    return [(sum(products(x1, x2, bias)),) for _ in x1]


def allto_all_matmul(x1, x2, bias):
    rows = torch.cat(x1, -1).chunk(len(x1))
    return [*zip(products(rows, x2, bias), rows, strict=True)]


def matmul_allto_all(x1, x2, bias):
    return [(block,) for block in torch.cat(products(x1, x2, bias)).chunk(len(x1), -1)]


def add_rms_norm(x1, x2, bias, residual, gamma):
    sums = [sum(products(x1, x2, bias)).view(each.shape) + each for each in residual]
    return [
        (y, y / (y.square().mean(-1, keepdim=True) + 0.5).sqrt() * factor)
        for y, factor in zip(sums, gamma, strict=True)
    ]


def quantised(x1, x2, scales, bias, x3, pertoken):
    total, wide = 0, ([each.double() for each in tensors] for tensors in (x1, x2))
    for product, scale, extra, by_token in zip(
        products(*wide, bias), scales, x3, pertoken, strict=True
    ):
        by_token = 1 if by_token is None else by_token.view(*product.shape[:-1], 1)
        total = total + product * scale * by_token + (0 if extra is None else extra)
    return [(total,) for _ in x1]


def grouped_cases(R, counts, *, transposed, local, permute_out=False):
    """counts[source][owner][expert] rows. `local` are the ranks that have mm_x."""
    L, K, N = counts.size(2), 4, 3
    tokens = [counts[rank].flatten().tolist() for rank in range(R)]
    experts = [counts[:, rank].flatten().tolist() for rank in range(R)]
    sides = [(s, o, e) for s in range(R) for o in range(R) for e in range(L)]

    def turned(weight):
        return weight.mT if transposed else weight

    def shapes(rows, rank):
        weight, mm_weight = ((L, N, K), (2, 5)) if transposed else ((L, K, N), (5, 2))
        return (sum(rows[rank]), K), weight, *([(3, 5), mm_weight] if rank in local else [None] * 2)

    def attributes(sent, received, rank):
        flags = {"trans_gmm_weight": transposed, "trans_mm_weight": transposed}
        return {"send_counts": sent[rank], "recv_counts": received[rank], **flags}

    def own(mm_x, mm_weight, rank):
        return mm_x[rank] @ turned(mm_weight[rank]) if rank in local else None

    def there(x, weights, mm_x, mm_weight):
        pieces = dict(zip(sides, torch.cat(x).split(counts.flatten().tolist()), strict=True))
        results = []
        for rank in range(R):
            rows = [torch.cat([pieces[s, rank, e] for s in range(R)]) for e in range(L)]
            y = torch.cat([each @ turned(weights[rank][e]) for e, each in enumerate(rows)])
            results.append(
                (y, own(mm_x, mm_weight, rank), torch.cat(rows) if permute_out else None)
            )
        return results

    def back(x, weights, mm_x, mm_weight):
        order = sorted(sides, key=lambda side: (side[1], side[2], side[0]))
        pieces = dict(zip(order, torch.cat(x).split([int(counts[i]) for i in order]), strict=True))
        results = {i: pieces[i] @ turned(weights[i[1]][i[2]]) for i in sides}
        return [
            (torch.cat([results[i] for i in sides if i[0] == rank]), own(mm_x, mm_weight, rank))
            for rank in range(R)
        ]

    yield Case(
        "allto_allv_grouped_mat_mul",
        lambda rank: shapes(tokens, rank),
        there,
        lambda rank: attributes(tokens, experts, rank) | {"permute_out_flag": permute_out},
    )
    yield Case(
        "grouped_mat_mul_allto_allv",
        lambda rank: shapes(experts, rank),
        back,
        lambda rank: attributes(experts, tokens, rank),
    )


def matmul_cases(R, *middle):
    """Only rank 1 has a bias."""
    for reference in (
        *(all_gather_matmul, matmul_reduce_scatter, matmul_all_reduce),
        *(allto_all_matmul, matmul_allto_all),
    ):
        K = 4 * (R if reference is allto_all_matmul else 1)
        shapes = ((2 * R, *middle, 4), (K, 3 * R))
        yield Case(
            reference.__name__,
            lambda rank, shapes=shapes: (*shapes, (3 * R,) if rank == 1 else None),
            reference,
        )


def cpu_cases(R):
    yield Case(
        "all_gather_add",
        lambda _: ((2, 3), (2 * R, 3)),
        lambda a, b: [(torch.cat(a) + each, torch.cat(a)) for each in b],
    )
    yield from matmul_cases(R)
    for x1 in ((6, 4), (2, 3, 4)):
        yield Case(
            "matmul_all_reduce_add_rms_norm",
            lambda _, x1=x1: (x1, (4, 5), (5,), (2, 3, 5), (5,)),
            add_rms_norm,
            lambda _: {"epsilon": 0.5},
        )
    counts = torch.randint(0, 4, (R, R, 2), generator=torch.Generator().manual_seed(1))
    yield from grouped_cases(R, counts, transposed=False, local=range(R))
    yield from grouped_cases(R, counts, transposed=True, local=[1], permute_out=True)
    # Rank 0 has no tokens, and the last rank's experts get none.
    idle = counts + 1
    idle[0], idle[:, -1] = 0, 0
    yield from grouped_cases(R, idle, transposed=False, local=[])

    x1, x2, bias = ((2, 2, 2), torch.int8), ((2, 3), torch.int8), ((3,), torch.int32)
    by_token = ((4,), torch.float32)
    quant = Case("quant_matmul_all_reduce", None, quantised, dtype=torch.float16)
    for scale, rest in (((3,), (bias, (2, 2, 3), by_token)), ((1,), (None,) * 3)):
        shapes = (x1, x2, (scale, torch.float32), *rest)
        yield replace(quant, shapes=lambda _, shapes=shapes: shapes)
    shapes = (x1, x2, (1, 3), bias, None, by_token)
    yield replace(quant, shapes=lambda _: shapes, dtype=torch.bfloat16)


def simulated_cases(R):
    """These have only Ascend C."""
    yield Case("abs", lambda _: ((3, 8),), lambda x: [(each.abs(),) for each in x])
    yield Case("add_all_reduce", lambda _: ((2, 8), (2, 8)), lambda a, b: [(sum(a) + sum(b),)] * R)
    yield Case(
        "reduce_scatter_add",
        lambda _: ((2 * R, 8), (2, 8)),
        lambda a, b: [(block + each,) for block, each in zip(sum(a).chunk(R), b, strict=True)],
    )
    for reference in (all_gather_matmul, matmul_all_reduce):
        yield Case(f"tiled_{reference.__name__}", lambda _: ((2, 4), (4, 3), (3,)), reference)
    yield Case(
        "cube_matmul_reduce_scatter",
        lambda _: ((2 * R, 4), (4, 3), (3,)),
        matmul_reduce_scatter,
        dtype=torch.float16,
    )
