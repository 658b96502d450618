"""Split distilgpt2 over the ranks, then decode and train beside the unsplit model.

    torchrun --nproc_per_node 2 examples/split_distilgpt2.py

Attention and MLP are split twice by one plan: with torch's styles on gloo, and with those of
comm_ops.nn. The exit status says whether the results are the unsplit model's; speed has no part
in it. It needs `transformers`, which downloads the model.
"""

import argparse
import copy
import statistics
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Replicate, parallel
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

import comm_ops.nn

MODEL = "distilbert/distilgpt2"
# float32 sums of 3072 terms in another order, on logits of up to about 150. A loss is a mean of
# differences of logits, so it has the same bound.
TOLERANCE = 1e-3
LEARNING_RATE = 1e-3
WHOLE, TORCH, OURS = "unsplit", "split, gloo", "split, comm_ops"


def as_linear(conv: Any, parts: int = 1, ranks: int = 1) -> torch.nn.Linear:
    """GPT-2's Conv1D is a transposed nn.Linear.

    If its output joins `parts` tensors, as q, k and v, each rank's share gets a share of each.
    """
    order = torch.arange(conv.nf).view(parts, ranks, -1).transpose(0, 1).flatten()
    linear = torch.nn.Linear(conv.weight.size(0), conv.nf, device="meta")
    linear.weight = torch.nn.Parameter(conv.weight.detach().T[order].contiguous())
    linear.bias = torch.nn.Parameter(conv.bias.detach()[order])
    return linear


def split(whole: Any, mesh: DeviceMesh, styles: Any, split_head: bool) -> Any:
    """`styles` is comm_ops.nn, or torch.distributed.tensor.parallel."""
    model = copy.deepcopy(whole)
    for block in model.transformer.h:
        attention, mlp = block.attn, block.mlp
        attention.c_attn = as_linear(attention.c_attn, 3, mesh.size())
        attention.split_size //= mesh.size()
        attention.c_proj = as_linear(attention.c_proj)
        mlp.c_fc, mlp.c_proj = as_linear(mlp.c_fc), as_linear(mlp.c_proj)
    plan = {
        "transformer.h.*.attn.c_attn": styles.ColwiseParallel(),
        "transformer.h.*.attn.c_proj": styles.RowwiseParallel(),
        "transformer.h.*.mlp.c_fc": styles.ColwiseParallel(),
        "transformer.h.*.mlp.c_proj": styles.RowwiseParallel(),
    }
    if split_head:
        plan["transformer.wte"] = styles.RowwiseParallel(input_layouts=Replicate())
        plan["lm_head"] = styles.ColwiseParallel(output_layouts=Replicate())
    parallel.parallelize_module(model, mesh, plan)
    model.lm_head.weight = model.transformer.wte.weight  # torch's styles untie them
    return model


@torch.no_grad()
def decode(model: Any, prompt: torch.Tensor, count: int) -> Any:
    return model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        pad_token_id=model.config.eos_token_id,
        do_sample=False,
        min_new_tokens=count,
        max_new_tokens=count,
        output_logits=True,
        return_dict_in_generate=True,
    )


def train(model: Any, batch: torch.Tensor) -> float:
    """One step of SGD, since Adam would hide a gradient that is wrong by a constant factor."""
    optimizer = torch.optim.SGD(model.parameters(), LEARNING_RATE)
    loss = model(batch, labels=batch, use_cache=False).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


def take_turns(
    models: dict[str, Any], rounds: int, work: Callable[[Any, int], Any]
) -> tuple[dict[str, list[Any]], dict[str, float]]:
    """By model, each round's result, and the median seconds. The first round only warms up."""
    results: dict[str, list[Any]] = {name: [] for name in models}
    seconds: dict[str, list[float]] = {name: [] for name in models}
    for index in range(rounds):
        for name in list(models)[:: -1 if index % 2 else 1]:
            dist.barrier()
            start = time.perf_counter()
            results[name].append(work(models[name], index))
            seconds[name].append(time.perf_counter() - start)
    return results, {name: statistics.median(each[1:]) for name, each in seconds.items()}


def replicas_are_equal(model: Any) -> bool:
    """Whether training has left the parameters that are not split the same on all ranks."""
    checksums = []
    for each in model.parameters():
        if not isinstance(each, DTensor) or each.placements == (Replicate(),):
            own = each.to_local() if isinstance(each, DTensor) else each
            checksums.append(zlib.crc32(own.detach().numpy().data))
    by_rank = [None] * dist.get_world_size()
    dist.all_gather_object(by_rank, checksums)
    return all(each == checksums for each in by_rank)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--prompt", default="Two small machines can share one model if")
    parser.add_argument("--tokens", type=int, default=48, help="to decode")
    parser.add_argument("--rounds", type=int, default=5, help="of timed decoding")
    parser.add_argument("--steps", type=int, default=10, help="of training")
    parser.add_argument("--length", type=int, default=32, help="of a step's two sequences")
    parser.add_argument("--split-head", action="store_true", help="and the embedding tied to it")
    arguments = parser.parse_args()
    if arguments.tokens < 1 or not arguments.prompt:
        parser.error("give a prompt and at least one token")
    if arguments.rounds < 1 or arguments.steps < 2 or not 2 <= arguments.length <= 1024:
        parser.error("give at least 1 round, at least 2 steps, and a length of 2 to 1024")
    return arguments


def main() -> int:
    arguments = parse()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    # eval() turns dropout off, in training too: a split model cannot draw the same masks.
    whole = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    if whole.config.n_head % mesh.size():
        sys.exit(f"the rank count must divide the model's {whole.config.n_head} attention heads")
    models = {
        WHOLE: whole,
        TORCH: split(whole, mesh, parallel, arguments.split_head),
        OURS: split(whole, mesh, comm_ops.nn, arguments.split_head),
    }

    prompt = tokenizer(arguments.prompt, return_tensors="pt").input_ids
    decoded, decode_seconds = take_turns(
        models, 1 + arguments.rounds, lambda model, _: decode(model, prompt, arguments.tokens)
    )
    # The text to learn is this file.
    text = tokenizer(Path(__file__).read_text(), return_tensors="pt").input_ids[0]
    places = torch.arange(arguments.steps * 2 * arguments.length) % len(text)
    batches = text[places].view(arguments.steps, 2, -1)
    losses, step_seconds = take_turns(
        models, arguments.steps, lambda model, step: train(model, batches[step])
    )

    lines = [
        repr(tokenizer.decode(decoded[OURS][0].sequences[0])),
        f"losses: {' '.join(f'{loss:.3f}' for loss in losses[OURS])}\n",
        "model            tokens/s  same tokens  logit error  steps/s  loss error  equal replicas",
    ]
    agrees, expected = True, decoded[WHOLE][0]
    for name, model in models.items():
        same = all(torch.equal(each.sequences, expected.sequences) for each in decoded[name])
        logit_error = (torch.cat(decoded[name][0].logits) - torch.cat(expected.logits)).abs().max()
        loss_error = (torch.tensor(losses[name]) - torch.tensor(losses[WHOLE])).abs().max()
        equal = replicas_are_equal(model)
        agrees &= same and equal and bool(logit_error <= TOLERANCE and loss_error <= TOLERANCE)
        lines.append(
            f"{name:<16}{arguments.tokens / decode_seconds[name]:>9.1f}"
            f"{'yes' if same else 'NO':>13}{logit_error:>13.2g}{1 / step_seconds[name]:>9.2f}"
            f"{loss_error:>12.2g}{'yes' if equal else 'NO':>16}"
        )
    lines.append(
        f"\ncomm_ops decodes {decode_seconds[TORCH] / decode_seconds[OURS]:.2f} times and trains "
        f"{step_seconds[TORCH] / step_seconds[OURS]:.2f} times as fast as torch's styles on gloo"
    )
    if dist.get_rank() == 0 or not agrees:
        print("\n".join(lines))
    dist.destroy_process_group()
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
