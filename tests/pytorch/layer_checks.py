"""Run on three ranks by test_moe.py: comm_ops.nn against a layer that holds all its experts."""

import copy
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch.nn.functional import linear, relu
from torch.utils.checkpoint import checkpoint

import comm_ops

ExpertParallelMoE, StackedExperts = comm_ops.nn.ExpertParallelMoE, comm_ops.nn.StackedExperts
EXPERTS, TOP_K, WIDTH, INNER = 6, 2, 5, 3
# The leading axes of each rank's tokens, and how many of the experts the router uses.
BATCHES = (
    (((2, 3), (2, 3), (2, 3)), EXPERTS),
    (((4,), (0,), (1, 2, 3)), EXPERTS),
    (((), (2, 0), (3,)), 3),
    (((0,), (0,), (0,)), EXPERTS),
)


def drawn(generator, dtype, *shape):
    """Whole numbers keep 16-bit sums exact. The others would show a rounding to 16 bits."""
    if dtype.itemsize == 2:
        return torch.randint(-1, 2, shape, generator=generator).to(dtype)
    return torch.randn(shape, generator=generator, dtype=dtype)


def weights_of(dtype, gated):
    generator = torch.Generator().manual_seed(0)
    shapes = (EXPERTS, INNER * (1 + gated), WIDTH), (EXPERTS, WIDTH, INNER)
    return [drawn(generator, dtype, *shape) for shape in shapes]


def as_modules(up, down):
    """Each starts by working in place."""
    modules = []
    for pair in zip(up, down, strict=True):
        first, second = torch.nn.Linear(1, 1, bias=False), torch.nn.Linear(1, 1, bias=False)
        first.weight, second.weight = (torch.nn.Parameter(each.clone()) for each in pair)
        modules.append(
            torch.nn.Sequential(torch.nn.LeakyReLU(1, True), first, torch.nn.ReLU(), second)
        )
    return modules


def inputs_of(rank, dtype=torch.float32, batch=BATCHES[0]):
    generator, axes = torch.Generator().manual_seed(1 + rank), batch[0][rank]
    ids = torch.rand(*axes, batch[1], generator=generator).argsort()[..., :TOP_K]
    x, d_out = (drawn(generator, dtype, *axes, WIDTH) for _ in range(2))
    return x, ids, drawn(generator, dtype, *axes, TOP_K), d_out


def unsplit(x, ids, weights, up, down):
    hidden = (up[ids] @ x[..., None, :, None])[..., 0]
    hidden = relu(hidden[..., :INNER]) * (hidden[..., INNER:] if up.size(1) > INNER else 1)
    return (weights[..., None] * (down[ids] @ hidden[..., None])[..., 0]).sum(-2)


def assert_close(actual, expected):
    tolerance = {2: 0, 4: 2e-5, 8: 1e-12}[actual.itemsize]
    torch.testing.assert_close(actual.double(), expected.double(), rtol=tolerance, atol=tolerance)


def assert_layer_is_right(dtype, batch, *, stacked=True, call=lambda layer, *xs: layer(*xs)):
    up, down = weights_of(dtype, gated=stacked)
    layer = ExpertParallelMoE.split(
        StackedExperts(up, down, relu) if stacked else as_modules(up, down)
    )
    x, ids, weights, d_out = inputs_of(dist.get_rank(), dtype, batch)
    with torch.inference_mode():
        inferred = layer(x, ids, weights)
    # An idle rank is likely to make its tensors on the spot.
    out = call(layer, x.requires_grad_(x.numel() > 0), ids, weights.requires_grad_(x.numel() > 0))
    out.backward(d_out)
    assert out.dtype == inferred.dtype == dtype

    up, down = (each.double().clone().requires_grad_() for each in (up, down))
    for rank in range(3):
        theirs = [e.double() if e.is_floating_point() else e for e in inputs_of(rank, dtype, batch)]
        expected = unsplit(
            theirs[0].requires_grad_(), theirs[1], theirs[2].requires_grad_(), up, down
        )
        expected.backward(theirs[3])
        if rank == dist.get_rank():
            assert_close(out, expected)
            assert_close(inferred, expected)
            if x.numel():
                assert_close(x.grad, theirs[0].grad)
                assert_close(weights.grad, theirs[2].grad)
    found = [each.grad for each in layer.parameters()]
    found = found if stacked else [torch.stack(found[0::2]), torch.stack(found[1::2])]
    for actual, whole in zip(found, (up, down), strict=True):
        assert_close(actual, whole.grad[list(layer.local_experts)])


def check_the_layer_and_its_gradients():
    for batch in BATCHES:
        for dtype in (torch.float16, torch.float32):
            assert_layer_is_right(dtype, batch)
        for dtype in (torch.bfloat16, torch.float64):
            assert_layer_is_right(dtype, batch, stacked=False)


def check_the_layer_in_a_checkpoint_and_in_a_compiled_model():
    def checkpointed(layer, *inputs):
        return checkpoint(layer, *inputs, use_reentrant=False)

    compiled = torch.compile(
        lambda layer, x, *others: layer(x * 1, *others) * 1, backend="aot_eager"
    )
    for dtype in (torch.float16, torch.float32):
        for call in (checkpointed, compiled):
            assert_layer_is_right(dtype, BATCHES[1], call=call)


def check_only_the_router_of_one_rank_is_trained():
    for dtype in (torch.float16, torch.float32):
        up, down = weights_of(dtype, gated=True)
        layer = ExpertParallelMoE.split(StackedExperts(up, down, relu).requires_grad_(False))
        x, ids, weights, d_out = inputs_of(dist.get_rank(), dtype)
        layer(x, ids, weights.requires_grad_(dist.get_rank() == 0)).backward(d_out)
        if dist.get_rank() == 0:
            expected = torch.autograd.grad(unsplit(x, ids, weights, up, down), weights, d_out)
            assert_close(weights.grad, *expected)


def check_a_copy_of_a_layer_on_a_subgroup_under_autocast():
    group = dist.new_group([0, 2])
    if dist.get_rank() != 1:
        up, down = (each.float() for each in weights_of(torch.bfloat16, gated=True))
        layer = copy.deepcopy(ExpertParallelMoE.split(StackedExperts(up, down, relu), group))
        x, ids, weights, _ = inputs_of(dist.get_rank(), torch.bfloat16)
        expected = unsplit(x.float(), ids, weights, up, down)
        with torch.autocast("cpu", torch.bfloat16):
            for tokens in (x, x.float()):
                assert_close(layer(tokens, ids, weights), expected)
        assert layer.experts.up.untyped_storage().nbytes() == up.nbytes // 2


def check_the_calls_for_cards_have_one_bound_and_no_idle_rank():
    up, down = weights_of(torch.float16, gated=True)
    layer = ExpertParallelMoE.split(StackedExperts(up, down, relu), max_tokens=7)
    x, ids, weights, _ = inputs_of(dist.get_rank(), torch.float16, BATCHES[1])
    with (
        torch.no_grad(),
        mock.patch.object(layer, "_run_on_host", layer._run_on_card),
        mock.patch(
            "comm_ops.moe_distribute_dispatch_v2", wraps=comm_ops.moe_distribute_dispatch_v2
        ) as spy,
    ):
        assert_close(layer(x, ids, weights), unsplit(x, ids, weights, up, down))
    assert len(spy.call_args.args[0]) >= 1 and spy.call_args.kwargs["global_bs"] == 21


def check_mistakes_in_making_a_layer():
    up, down = weights_of(torch.float32, gated=True)
    for message, mistake in {
        "there are 4 experts, but each of the 3 ranks": lambda: comm_ops.nn.local_experts(4),
        "there are 0 experts": lambda: ExpertParallelMoE([]),
        "a list of modules or a StackedExperts, not Tensor": lambda: ExpertParallelMoE(up),
        "not Sequential": lambda: ExpertParallelMoE(as_modules(up, down)[0]),
        r"experts\[0\] must be a torch.nn.Module": lambda: ExpertParallelMoE([linear]),
        "max_tokens must be": lambda: ExpertParallelMoE(as_modules(up, down), max_tokens=0),
        r"must be \(6, 3, 5\), or \(6, 6, 5\) with a gate": lambda: StackedExperts(up.mT, down),
        r"must be \(experts, H, I\)": lambda: StackedExperts(up[0], down[0]),
        "but down has torch.float16": lambda: StackedExperts(up, down.half()),
        "activation must be": lambda: StackedExperts(up, down, "silu"),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            mistake()


def check_mistakes_in_calling_a_layer_leave_the_group_usable():
    up, down = weights_of(torch.float32, gated=True)
    layer = ExpertParallelMoE.split(StackedExperts(up, down, relu), max_tokens=6)
    x, ids, weights, _ = inputs_of(dist.get_rank())
    for message, inputs in {
        "x must be a torch.Tensor": (None, ids, weights),
        "expert_ids has dtype torch.float32": (x, weights, ids),
        "with the leading axes of x": (x, ids.transpose(0, 1), weights.transpose(0, 1)),
        r"have shapes \(2, 3, 2\) and \(2, 3, 1\)": (x, ids, weights[..., :1]),
        "needs a last axis": (x, ids[..., :0], weights[..., :0]),
        "weights is on device meta": (x, ids, weights.to("meta")),
        "the experts take rows of 5": (x[..., :4], ids, weights),
        "the experts have torch.float32": (x.half(), ids, weights),
        "12 tokens, but max_tokens is 6": [torch.cat([e, e]) for e in (x, ids, weights)],
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            layer(*inputs)
    # These are rank 1's alone.
    is_odd = dist.get_rank() == 1
    for wrong in (EXPERTS, -1, 2**32 + 1, int(ids[1, 1, 0])):
        odd = ids.clone()
        odd[1, 1, 1] = wrong
        with pytest.raises(RuntimeError, match=r"(?s)rank 1.*token 4"):
            layer(x, odd if is_odd else ids, weights)
    with pytest.raises(ValueError if is_odd else RuntimeError, match="but max_tokens is 6"):
        layer(*(torch.cat([each] * (1 + is_odd)) for each in (x, ids, weights)))
    with pytest.raises(RuntimeError, match="is_grad_enabled"), torch.set_grad_enabled(is_odd):
        layer(x, ids, weights)
    with pytest.raises(RuntimeError, match=r"dtype of x: .*rank 1 has torch.float16"):
        ExpertParallelMoE([torch.nn.Identity()] * 2)(x.half() if is_odd else x, ids, weights)
    assert_close(layer(x, ids, weights), unsplit(x, ids, weights, up, down))


def check_peers_hear_of_a_failure_on_one_rank():
    is_odd = dist.get_rank() == 1
    x, ids, weights, _ = inputs_of(dist.get_rank(), torch.float16)
    narrow = torch.nn.Linear(WIDTH, 1 if is_odd else WIDTH).half()
    for message, expert, given in (
        ("local expert 0 returned shape", narrow, weights),
        ("weights must be a torch.Tensor", torch.nn.Identity(), None if is_odd else weights),
    ):
        layer = ExpertParallelMoE([expert] * 2, dist.new_group())
        with pytest.raises((TypeError, ValueError) if is_odd else RuntimeError, match=message):
            layer(x, ids, given)
