"""Run by test_parallel_linear.py: the styles against torch's own, and against the unsplit model."""

import copy
import functools
import itertools
import os
import tempfile
from unittest import mock

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor import parallel as theirs
from torch.distributed.tensor.parallel import parallelize_module
from torch.multiprocessing.reductions import StorageWeakRef
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import comm_ops.nn as ours
from comm_ops.nn import products

WIDTH, EVEN, ODD = 24, 12, 7


@functools.cache
def mesh():
    return init_device_mesh("cpu", (dist.get_world_size(),))


def full(tensor):
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def described(tensor):
    if isinstance(tensor, DTensor):
        return (tensor.placements, tensor.shape), tensor.to_local()
    return None, tensor


def assert_alike(mine, expected):
    """Lists of tensors, with their kinds and placements."""
    for first, second in zip(map(described, mine), map(described, expected), strict=True):
        assert first[0] == second[0]
        assert_close(first[1] + 0, second[1] + 0)


def results(model, x, run=None):
    """The output, and the gradients of a loss that is the same on all ranks."""
    x = x.detach().requires_grad_(x.is_floating_point())
    y = (run or model)(x)
    model.zero_grad()
    full(y).sin().sum().backward()
    gradients = [each.grad for each in model.parameters() if each.requires_grad]
    return [y, *gradients, *([full(x.grad)] if x.requires_grad else [])]


def mlp(inner=EVEN, seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(WIDTH, inner), nn.Tanh(), nn.Linear(inner, WIDTH))


def split(model, styles, on=None, **options):
    plan = {"0": styles.ColwiseParallel(), "2": styles.RowwiseParallel()}
    return parallelize_module(model, on or mesh(), plan, **options)


def check_every_pair_of_layouts_behaves_as_in_torch():
    torch.manual_seed(0)
    layouts = Replicate(), Shard(0), Shard(1), Shard(-1)
    cases = itertools.product(("ColwiseParallel", "RowwiseParallel"), layouts, layouts, (0, 1))
    for name, given, wanted, is_local in cases:
        whole, x = nn.Linear(WIDTH, EVEN), torch.randn(EVEN, EVEN, WIDTH)
        x = distribute_tensor(x, mesh(), [given])
        options = {"input_layouts": given, "output_layouts": wanted, "use_local_output": is_local}
        mine, expected = (
            parallelize_module(copy.deepcopy(whole), mesh(), getattr(styles, name)(**options))
            for styles in (ours, theirs)
        )
        assert_alike(mine.parameters(), expected.parameters())
        x = x.to_local() if is_local else x
        mine, expected = results(mine, x), results(expected, x)
        # Sums of 144 terms of about 1, in another order.
        assert_close([*map(full, mine)], [*map(full, expected)], rtol=1e-5, atol=1e-4)
        assert described(mine[0])[0] == described(expected[0])[0], options


def check_partial_inputs_and_outputs():
    torch.manual_seed(0)
    x = torch.randn(3, WIDTH) + dist.get_rank()
    outputs = []
    for styles in (ours, theirs):
        plan = {
            "0": styles.ColwiseParallel(input_layouts=Partial()),
            "2": styles.RowwiseParallel(output_layouts=Partial(), use_local_output=False),
        }
        outputs.append(results(parallelize_module(mlp(), mesh(), plan), x))
    assert_alike(*outputs)


def check_embeddings_give_the_rows_and_gradients_of_the_whole():
    ids = torch.arange(2 * EVEN).view(2, EVEN)
    for (name, words), wanted, padding in itertools.product(
        (("RowwiseParallel", EVEN), ("RowwiseParallel", ODD), ("ColwiseParallel", ODD)),
        (Replicate(), Shard(1), Shard(-1)),
        (None, ODD - 1),
    ):
        torch.manual_seed(0)
        whole = nn.Embedding(words, WIDTH, padding)
        style = getattr(ours, name)(
            input_layouts=Replicate(), output_layouts=wanted, use_local_output=False
        )
        mine = results(parallelize_module(copy.deepcopy(whole), mesh(), style), ids % words)
        assert mine[0].placements == (Shard(2) if wanted == Shard(-1) else wanted,)
        assert_close([*map(full, mine)], results(whole, ids % words))


def check_the_fused_operators_run():
    for layout, names in (
        (Replicate(), ["_matmul_all_reduce"]),
        (Shard(1), ["_all_gather_matmul", "_matmul_reduce_scatter"]),
    ):
        plan = {
            "0": ours.ColwiseParallel(input_layouts=layout),
            "2": ours.RowwiseParallel(output_layouts=layout),
        }
        spies = {name: mock.Mock(wraps=getattr(products, name)) for name in names}
        with mock.patch.multiple(products, **spies):
            parallelize_module(mlp(), mesh(), plan)(torch.randn(2, 3, WIDTH))
        assert all(spy.call_count == 1 for spy in spies.values())


def check_uneven_shards_give_the_results_of_the_whole():
    for inner, length, layout, is_local in (
        (ODD, 3, Replicate(), True),
        (ODD, EVEN, Shard(1), False),
        (EVEN, ODD, Shard(1), False),
        (ODD, ODD, Shard(1), True),
    ):
        whole, x = mlp(inner), torch.randn(2, length, WIDTH)
        plan = {
            "0": ours.ColwiseParallel(input_layouts=layout, use_local_output=is_local),
            "2": ours.RowwiseParallel(output_layouts=layout, use_local_output=False),
        }
        model = parallelize_module(mlp(inner), mesh(), plan)
        mine = results(model, distribute_tensor(x, mesh(), [layout]))
        assert_close([*map(full, mine)], results(whole, x))


class Block(nn.Module):
    """A gated MLP, whose first two layers share their input."""

    def __init__(self):
        super().__init__()
        self.gate, self.up = nn.Linear(WIDTH, EVEN), nn.Linear(WIDTH, EVEN, bias=False)
        self.down = nn.Linear(EVEN, WIDTH)

    def forward(self, x):
        return self.down(self.gate(x).sigmoid() * self.up(x))


def language_model(styles=None, words=EVEN, tied=False):
    """Split as torchtitan splits Llama."""
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Embedding(words, WIDTH), nn.LayerNorm(WIDTH), Block(), nn.Linear(WIDTH, words, False)
    )
    if tied:
        model[3].weight = model[0].weight
    if styles is None:
        return model
    plan = {
        "0": styles.RowwiseParallel(input_layouts=Replicate(), output_layouts=Shard(1)),
        "1": theirs.SequenceParallel(),
        "2": theirs.PrepareModuleInput(input_layouts=Shard(1), desired_input_layouts=Replicate()),
        "2.gate": styles.ColwiseParallel(),
        "2.up": styles.ColwiseParallel(),
        "2.down": styles.RowwiseParallel(output_layouts=Shard(1)),
        "3": styles.ColwiseParallel(input_layouts=Shard(1), output_layouts=Replicate()),
    }
    return parallelize_module(model, mesh(), plan)


def train(model, optimizer, steps=2, clips=False):
    for step in range(steps):
        results(model, (torch.arange(2 * EVEN).view(2, EVEN) + step) % ODD)
        if clips:
            assert full(nn.utils.clip_grad_norm_(model.parameters(), 1.0)) > 1
        optimizer.step()


def check_training_beside_torchs_other_styles():
    # torch 2.6 gets the norm and the momentum of SequenceParallel's gradients wrong by itself.
    for other, momentum, clips in ((theirs, 0.9, True), (None, 0, False)):
        models = language_model(ours), language_model(other)
        for each in models:
            train(each, torch.optim.SGD(each.parameters(), 0.01, momentum), clips=clips)
        assert_close(*([*map(full, each.parameters())] for each in models))


def check_clipping_finds_the_norm_of_the_whole():
    models, x = (split(mlp(ODD), ours), mlp(ODD)), torch.randn(3, WIDTH)
    for each in models:
        results(each, x)
    assert_close(*(full(nn.utils.clip_grad_norm_(each.parameters(), 0.1)) for each in models))
    assert_close(*([full(e.grad) for e in each.parameters()] for each in models))


def check_tied_weights_stay_tied():
    model, whole = language_model(ours, ODD, tied=True), language_model(None, ODD, tied=True)
    assert model[3].weight is model[0].weight
    for each in (model, whole):
        train(each, torch.optim.SGD(each.parameters(), 0.01))
    assert_close([*map(full, model.parameters())], [*whole.parameters()])
    plan = {"0": ours.ColwiseParallel(), "3": ours.ColwiseParallel()}
    with pytest.raises(ValueError, match="pass RowwiseParallel for an embedding"):
        parallelize_module(whole, mesh(), plan)
    model[3].weight = nn.Parameter(torch.zeros(ODD, WIDTH))
    with pytest.raises(ValueError, match="split both modules"):
        model[3](torch.zeros(2, 1, WIDTH))


def check_checkpoints_load_both_ways():
    for writer, reader in ((ours, theirs), (theirs, ours)):
        source, target, direct = (language_model(each) for each in (writer, reader, reader))
        optimizers = [torch.optim.AdamW(each.parameters()) for each in (source, target)]
        train(source, optimizers[0], 1)
        assert list(source.state_dict()) == list(target.state_dict())
        direct.load_state_dict(source.state_dict())
        assert_alike(direct.parameters(), source.parameters())
        with tempfile.TemporaryDirectory() as own:
            dist.broadcast_object_list(folder := [own])
            saved = dict(zip("mo", get_state_dict(source, optimizers[0]), strict=True))
            dcp.save(saved, checkpoint_id=folder[0])
            loaded = dict(zip("mo", get_state_dict(target, optimizers[1]), strict=True))
            dcp.load(loaded, checkpoint_id=folder[0])
            dist.barrier()
        set_state_dict(
            target, optimizers[1], model_state_dict=loaded["m"], optim_state_dict=loaded["o"]
        )
        for model, optimizer in zip((source, target), optimizers, strict=True):
            train(model, optimizer, 1)
        assert_alike(target.parameters(), source.parameters())


def check_the_source_rank_gives_the_weights():
    rank, x = dist.get_rank(), torch.ones(3, WIDTH)
    assert_close(split(mlp(seed=rank), ours)(x), mlp(seed=0)(x))
    if hasattr(theirs.ParallelStyle, "src_data_rank"):
        for source in (1, None):
            pair = (split(mlp(seed=rank), each, src_data_rank=source) for each in (ours, theirs))
            assert_alike(*(each.parameters() for each in pair))


def check_hooks_copies_and_late_weights():
    whole, model, x = mlp(), mlp(), torch.randn(3, WIDTH)
    for each in (whole, model):
        each[0].register_forward_pre_hook(lambda module, inputs: inputs[0] * 2)
    split(model, ours)
    for each in (whole, model):
        each[2].register_forward_hook(lambda module, inputs, output: output + 1)
    twin = copy.deepcopy(model)
    assert_close([*map(full, results(model, x))], results(whole, x))
    again = functools.partial(checkpoint, model, use_reentrant=False)
    assert_close([*map(full, results(model, x, again))], results(whole, x))
    nn.init.zeros_(model[2].weight)
    assert_close(twin(x), whole(x))
    with torch.inference_mode():
        assert_close(twin(x), whole(x))
    with torch.device("meta"):
        late = mlp()
    split(late, ours).to_empty(device="cpu").load_state_dict(split(mlp(), theirs).state_dict())
    assert isinstance(late[0], nn.Linear)
    assert_close(late.double()(x.double()), mlp().double()(x.double()))


def check_subclasses_keep_their_forward_and_methods():
    class Scaled(nn.Linear):
        def forward(self, x):
            return super().forward(x) * 3

    class Named(nn.Linear):
        def name(self):
            return "down"

    whole = nn.Sequential(Scaled(WIDTH, EVEN), nn.Tanh(), Named(EVEN, WIDTH))
    whole.load_state_dict(mlp().state_dict())
    model, x = split(copy.deepcopy(whole), ours), torch.randn(3, WIDTH)
    assert_close([*map(full, results(model, x))], results(whole, x))
    assert isinstance(model[2], Named) and model[2].name() == "down"


def check_a_slice_of_a_2d_mesh():
    ranks = dist.get_world_size()
    shape = (2, 2) if ranks == 4 else (1, ranks)
    grid = init_device_mesh("cpu", shape, mesh_dim_names=("dp", "tp"))
    whole, x = mlp(), torch.randn(3, WIDTH) + grid["dp"].get_local_rank()
    assert_close([*map(full, results(split(mlp(), ours, grid["tp"]), x))], results(whole, x))
    if ranks == 4:
        model = split(mlp(), ours, grid["tp"])
        fully_shard(model, mesh=grid["dp"])
        model(x).sin().sum().backward()
        expected = results(whole, x)[1:-1]
        for gradient in expected:
            dist.all_reduce(gradient.div_(2), group=grid["dp"].get_group())
        assert_close([full(each.grad) for each in model.parameters()], expected)
    # torch 2.6 refuses it before a style sees it.
    with pytest.raises(ValueError, match=r'mesh\["tp"\]'):
        split(mlp(), ours, grid)


def check_an_input_that_torchs_style_is_still_reducing():
    torch.manual_seed(0)
    whole = nn.Sequential(nn.Linear(WIDTH, WIDTH), *mlp())
    plan = {
        "0": theirs.RowwiseParallel(input_layouts=Replicate(), output_layouts=Shard(0)),
        "1": ours.ColwiseParallel(input_layouts=Shard(0)),
        "3": ours.RowwiseParallel(),
    }
    model, x = parallelize_module(copy.deepcopy(whole), mesh(), plan), torch.randn(EVEN, WIDTH)
    with torch.no_grad():
        assert_close(model(x), whole(x))


def check_autocast_and_compiled_styles():
    backend = os.environ.get("COMPILE_BACKEND", "aot_eager")
    whole, x = mlp(), torch.randn(2, EVEN, WIDTH)
    with torch.autocast("cpu", torch.bfloat16):
        mine, expected = results(split(mlp(), ours), x), results(whole, x)
    # A few roundings to 8 bits, of sums of up to about 24.
    assert_close([*map(full, mine)], expected, rtol=2**-6, atol=2**-3)
    plan = {
        "0": ours.ColwiseParallel(input_layouts=Shard(1)),
        "2": ours.RowwiseParallel(output_layouts=Shard(1), use_local_output=False),
    }
    sharded = distribute_tensor(x, mesh(), [Shard(1)])
    for model, given in (
        (split(mlp(), ours), x),
        (parallelize_module(mlp(), mesh(), plan), sharded),
    ):
        torch.compiler.reset()
        compiled = torch.compile(model, fullgraph=True, backend=backend)
        assert_close([*map(full, results(compiled, given))], results(whole, x))


def check_autocast_casts_a_weight_once():
    model, x = split(mlp(), ours), torch.randn(3, WIDTH)
    with (
        mock.patch.object(products, "_matmul_all_reduce", wraps=products._matmul_all_reduce) as spy,
        torch.autocast("cpu", torch.bfloat16),
        torch.no_grad(),
    ):
        assert torch.equal(model(x), model(x))
    assert len({call.args[1].data_ptr() for call in spy.call_args_list}) == 1


def check_a_change_in_place_is_noticed_where_torch_notices_it():
    def fails(styles, name, layout, changed):
        style = getattr(styles, name)(input_layouts=layout)
        layer = parallelize_module(nn.Linear(WIDTH, EVEN), mesh(), style)
        x = distribute_tensor(torch.ones(EVEN, WIDTH), mesh(), [layout]).requires_grad_() * 2
        y = layer(x)
        with torch.no_grad():
            getattr(layer, changed, x).add_(1)
        try:
            y.sum().backward()
        except RuntimeError as error:
            assert "modified" in str(error) and "inplace" in str(error)
            return True
        return False

    for name, layout, saved in (
        ("ColwiseParallel", Replicate(), ("input", "weight")),
        ("ColwiseParallel", Shard(0), ("weight",)),
        ("RowwiseParallel", Shard(-1), ("input", "weight")),
    ):
        for styles, changed in itertools.product((theirs, ours), ("input", "weight", "bias")):
            assert fails(styles, name, layout, changed) == (changed in saved), (name, changed)


def check_checkpointing_frees_a_layers_input():
    layer = parallelize_module(nn.Linear(WIDTH, EVEN), mesh(), ours.ColwiseParallel())
    storages = []

    def block(x):
        hidden = x * 2
        storages.append(StorageWeakRef(hidden.to_local().untyped_storage()))
        return layer(hidden)

    x = distribute_tensor(torch.ones(3, WIDTH), mesh()).requires_grad_()
    y = checkpoint(block, x, use_reentrant=False)
    assert storages[0].expired()
    y.sum().backward()


def check_styles_say_what_to_pass():
    with pytest.raises(NotImplementedError, match="not Tanh: name its linear layers"):
        parallelize_module(mlp(), mesh(), {"1": ours.ColwiseParallel()})
    with pytest.raises(RuntimeError, match="split already"):
        split(split(mlp(), ours), ours)
    with pytest.raises(TypeError, match="input_layouts must be one placement"):
        parallelize_module(mlp(), mesh(), {"0": ours.ColwiseParallel(input_layouts=[Shard(0)])})
    with pytest.raises(ValueError, match=r"input_layouts=Replicate\(\)"):
        split(mlp(), ours)[2](torch.zeros(3, EVEN))
