"""Run on two ranks by test_split_moe.py, in one job, since transformers is slow to import."""

import contextlib
import io
import re
import tempfile
from pathlib import Path
from unittest import mock

import pytest
import torch.distributed as dist

from comm_ops.declaration.catalog import load_module
from comm_ops.nn.routes import PairRoute

example = load_module(Path(__file__).parents[2] / "examples" / "split_moe.py")


def run(*options):
    """The exit status, and what rank 0 printed."""
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        mock.patch("sys.argv", ["split_moe.py", "--tokens", "6", *options]),
        mock.patch.multiple(
            dist, init_process_group=mock.DEFAULT, destroy_process_group=mock.DEFAULT
        ),
    ):
        status = example.main()
    return status, example.of_all_ranks(printed.getvalue())[0]


def errors_in(text):
    rows = re.findall(r"^split, (.+?) +[\d.]+ +(yes|NO) +(\S+)$", text, re.MULTILINE)
    return {name: float(error) for name, _, error in rows}


def check_seeded_models_give_the_logits_and_tokens_of_the_whole():
    for name, dtype, limit in (("mixtral", "float16", 5e-3), ("qwen2_moe", "float32", 1e-5)):
        status, text = run("--seeded", name, "--dtype", dtype)
        assert status == 0 and "NOT pretrained" in text, text
        assert "rank 0: 'The capital" in text and "rank 1: 'To sort" in text
        assert len(errors_in(text)) == text.count(" yes ") - 1 == 4, text
        assert max(errors_in(text).values()) <= limit, text


def check_a_model_is_loaded_from_a_folder():
    model, tokenizer, _ = example.load(example.parse(["--seeded", "qwen2_moe"]))
    with tempfile.TemporaryDirectory() as own:
        folder = example.of_all_ranks(own)[0]
        model.save_pretrained(folder)
        if folder == own:
            tokenizer.save_pretrained(folder)
        dist.barrier()
        status, text = run("--model", folder)
    assert status == 0 and text.startswith(f"{folder}, in float16"), text


def check_a_fault_in_the_rows_of_a_peer_is_noticed():
    """Rank 1 drops the first of its experts' results."""
    combine = PairRoute.combine

    def faulty(route, results, weights):
        if dist.get_rank() == 1:
            results[:1] = 0
        return combine(route, results, weights)

    with mock.patch.object(PairRoute, "combine", faulty):
        status, text = run("--seeded", "mixtral")
    errors, limit = errors_in(text), example.LOGIT_TOLERANCES["float16"]
    assert status == 1 and errors["gloo, same routing"] < limit < errors["comm_ops, same routing"]


def check_a_model_without_experts_is_refused():
    with (
        mock.patch.dict(example.SEEDED, llama={}),
        pytest.raises(SystemExit, match="has no experts"),
    ):
        run("--seeded", "llama")
