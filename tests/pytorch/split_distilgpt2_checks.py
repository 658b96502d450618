"""Run on two ranks by test_split_distilgpt2.py, in one job: transformers is slow to import."""

import contextlib
import functools
import io
import re
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist

from comm_ops.declaration.catalog import load_module
from comm_ops.nn import products

example = load_module(Path(__file__).parents[2] / "examples" / "split_distilgpt2.py")
SHORT = ("--tokens", "3", "--rounds", "1", "--steps", "2", "--length", "4")


def run(*options):
    """The exit status, and rank 0's row for comm_ops: tokens, logits, losses and replicas."""
    # The long test has all six blocks.
    load = functools.partial(example.AutoModelForCausalLM.from_pretrained, n_layer=2)
    with (
        mock.patch.object(example.AutoModelForCausalLM, "from_pretrained", load),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        mock.patch("sys.argv", ["split_distilgpt2.py", *SHORT, *options]),
        mock.patch.multiple(
            dist, init_process_group=mock.DEFAULT, destroy_process_group=mock.DEFAULT
        ),
    ):
        status = example.main()
    dist.broadcast_object_list(text := [printed.getvalue()])
    _, tokens, logits, _, losses, replicas = re.findall("split, comm_ops(.*)", text[0])[0].split()
    return status, (
        tokens == "yes",
        float(logits) <= 1e-3,
        float(losses) <= 1e-3,
        replicas == "yes",
    )


def check_the_split_model_gives_the_tokens_and_losses_of_the_whole():
    assert run("--split-head") == (0, (True, True, True, True))


def check_doubled_gradients_are_noticed():
    """The operator's own default sums the ranks' equal gradients."""
    fused = products._matmul_all_reduce

    def doubling(x1, x2, group, all_reduce_backward):
        return fused(x1, x2, group=group)

    with mock.patch.object(products, "_matmul_all_reduce", doubling):
        assert run() == (1, (True, True, False, True))


def check_replicas_that_differ_are_noticed():
    model = torch.nn.LayerNorm(4)
    assert example.replicas_are_equal(model)
    model.bias.data[3] = 1e-30 * dist.get_rank()
    assert not example.replicas_are_equal(model)
