"""Split the experts of a Hugging Face MoE model over the ranks, and compare with the unsplit model.

    torchrun --nproc_per_node 2 examples/split_moe.py                    # downloads 2.7 GB
    torchrun --nproc_per_node 2 examples/split_moe.py --seeded mixtral   # small, random weights

Each rank decodes a prompt of its own, and holds its share of every layer's experts. So tokens cross
between the ranks in both directions. It needs `transformers` 5.

In 16 bits, a sum that rounds the other way can turn a router's near tie, and another expert gives
other logits. So each split model also runs with the unsplit model's routing, and that run decides.
In float32 both do.
"""

import argparse
import copy
import sys
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, ByT5Tokenizer
from transformers.utils import logging

from comm_ops.nn import ExpertParallelMoE, StackedExperts

MODEL = "ibm-granite/granite-3.1-1b-a400m-instruct"
PROMPTS = ("The capital of France is", "To sort a list of numbers in Python, you can")
SEEDED = {
    "mixtral": {"num_local_experts": 8, "num_experts_per_tok": 2},
    "qwen2_moe": {
        "num_experts": 16,
        "num_experts_per_tok": 4,
        "moe_intermediate_size": 128,
        "shared_expert_intermediate_size": 256,
    },
}
# As a part of the largest logit. In 16 bits, that is a few units in its last place.
LOGIT_TOLERANCES = {"float32": 1e-4, "float16": 5e-3, "bfloat16": 4e-2}


class OnGloo(torch.nn.Module):
    """The same split with three all-to-alls: the counts, the rows, and the results."""

    def __init__(self, layer: ExpertParallelMoE) -> None:
        super().__init__()
        self.experts, self.expert_count = layer.experts, layer.expert_count
        self.local_ids = torch.arange(len(layer.experts)).repeat(dist.get_world_size())

    def forward(self, x: torch.Tensor, ids: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        sent = ids.flatten().bincount(minlength=self.expert_count).view(-1, len(self.experts))
        received = torch.empty_like(sent)
        dist.all_to_all_single(received, sent)
        sent_rows, received_rows = sent.sum(1).tolist(), received.sum(1).tolist()

        order = ids.flatten().argsort(stable=True)
        tokens = order // ids.size(1)
        rows, arrived = x[tokens], x.new_empty(sum(received_rows), x.size(1))
        dist.all_to_all_single(arrived, rows, received_rows, sent_rows)
        by_expert = self.local_ids.repeat_interleave(received.flatten()).argsort(stable=True)
        arrived[by_expert] = self.experts(arrived[by_expert], received.sum(0).tolist())
        dist.all_to_all_single(rows, arrived, sent_rows, received_rows)

        weighted = rows * weights.flatten()[order, None].float()
        return torch.zeros(x.shape).index_add_(0, tokens, weighted).to(x.dtype)


def split_experts(whole: Any) -> ExpertParallelMoE:
    """The model calls its experts as `experts(tokens, ids, weights)`, which is our layer's call."""
    return ExpertParallelMoE.split(
        StackedExperts(whole.gate_up_proj, whole.down_proj, whole.act_fn)
    )


def moe_blocks(model: Any) -> list[Any]:
    holders = (each for each in model.modules() if hasattr(each, "experts"))
    return [each for each in holders if not isinstance(each, ExpertParallelMoE | OnGloo)]


def with_experts(model: Any, layers: Sequence[torch.nn.Module]) -> Any:
    """A copy that shares all other weights with the model."""
    result = copy.deepcopy(model, {id(parameter): parameter for parameter in model.parameters()})
    for block, layer in zip(moe_blocks(result), layers, strict=True):
        block.experts = layer
    return result


def load(arguments: argparse.Namespace) -> tuple[Any, Any, str]:
    """The model, its tokenizer, and what they are."""
    dtype = getattr(torch, arguments.dtype)
    if not arguments.seeded:
        model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=dtype)
        return model.eval(), AutoTokenizer.from_pretrained(arguments.model), arguments.model
    tokenizer = ByT5Tokenizer()
    config = AutoConfig.for_model(
        arguments.seeded,
        vocab_size=len(tokenizer),
        hidden_size=256,
        intermediate_size=256,
        num_hidden_layers=4,
        num_attention_heads=4,
        num_key_value_heads=2,
        # Larger than usual, so that the experts matter to the logits.
        initializer_range=0.06,
        **SEEDED[arguments.seeded],
    )
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config).to(dtype)
    return model.eval(), tokenizer, f"{arguments.seeded} with seeded weights, NOT pretrained"


class Decoded(NamedTuple):
    tokens: list[int]
    logits: torch.Tensor
    seconds_per_token: float
    routing: list[Any]
    """The expert ids and weights of each call of a layer's experts."""


def decode(model: Any, prompt: torch.Tensor, count: int, routing: Sequence[Any] = ()) -> Decoded:
    """Greedy, and past any end of text, since all ranks must make the same number of steps."""
    times: list[float] = []
    routed: list[Any] = []

    def route(_: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        routed.append(routing[len(routed)] if routing else inputs[1:])
        return inputs[0], *routed[-1]

    def note_time(_: Any, scores: torch.Tensor) -> torch.Tensor:
        times.append(time.perf_counter())
        return scores

    hooks = [block.experts.register_forward_pre_hook(route) for block in moe_blocks(model)]
    prompt_logits = model(prompt).logits[0]  # also warms up
    dist.barrier()
    output = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        do_sample=False,
        min_new_tokens=count,
        max_new_tokens=count,
        logits_processor=[note_time],
        output_logits=True,
        return_dict_in_generate=True,
    )
    for hook in hooks:
        hook.remove()
    tokens, logits = (
        output.sequences[0, -count:],
        torch.cat([prompt_logits.float(), *output.logits]),
    )
    return Decoded(tokens.tolist(), logits, (times[-1] - times[0]) / (count - 1), routed)


def of_all_ranks(value: Any) -> list[Any]:
    values = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def judge(label: str, result: Decoded, expected: Decoded, tolerance: float) -> bool:
    """Prints a row of the table, with the worst of all ranks."""
    error = (result.logits - expected.logits).abs().max() / expected.logits.abs().max()
    error = max(of_all_ranks(float(error.nan_to_num(nan=float("inf")))))
    same = all(of_all_ranks(result.tokens == expected.tokens))
    speed = 1 / max(of_all_ranks(result.seconds_per_token))
    say(f"{label:<32}{speed:>16.1f}{'yes' if same else 'NO':>13}{error:>13.2g}")
    return same and error <= tolerance


def say(text: str) -> None:
    if dist.get_rank() == 0:
        print(text, flush=True)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", default=MODEL, help="a name on the hub, or a folder")
    source.add_argument("--seeded", choices=SEEDED, help="a small model with random weights")
    parser.add_argument("--dtype", choices=LOGIT_TOLERANCES, default="float16")
    parser.add_argument("--prompts", nargs="+", default=PROMPTS, help="one for each rank, in turn")
    parser.add_argument("--tokens", type=int, default=24)
    arguments = parser.parse_args(argv)
    if arguments.tokens < 2 or not all(arguments.prompts):
        parser.error("give prompts that are not empty, and at least two tokens")
    return arguments


@torch.inference_mode()
def compare(arguments: argparse.Namespace) -> bool:
    whole, tokenizer, description = load(arguments)
    experts = [block.experts for block in moe_blocks(whole)]
    needed = ("gate_up_proj", "down_proj", "act_fn")
    if not experts or not all(hasattr(each, name) for each in experts for name in needed):
        sys.exit(f"{description} has no experts that are stacked as in transformers 5's Mixtral")
    layers = [split_experts(each) for each in experts]
    splits = {
        "gloo": with_experts(whole, [OnGloo(layer) for layer in layers]),
        "comm_ops": with_experts(whole, layers),
    }
    text = arguments.prompts[dist.get_rank() % len(arguments.prompts)]
    prompt = tokenizer(text, return_tensors="pt").input_ids
    count, tolerance = arguments.tokens, LOGIT_TOLERANCES[arguments.dtype]

    say(f"{description}, in {arguments.dtype}\n")
    say(f"{'model':<32}{'tokens/s a rank':>16}{'same tokens':>13}{'logit error':>13}")
    expected = decode(whole, prompt, count)
    agrees = judge("unsplit", expected, expected, tolerance)
    for name, model in splits.items():
        free, pinned = decode(model, prompt, count), decode(model, prompt, count, expected.routing)
        agrees &= judge(f"split, {name}", free, expected, tolerance) or arguments.dtype != "float32"
        agrees &= judge(f"split, {name}, same routing", pinned, expected, tolerance)
    say(
        f"\nErrors are parts of the largest logit. With the same routing, {tolerance:g} is allowed."
    )
    continuation = tokenizer.decode(free.tokens, clean_up_tokenization_spaces=False)
    for rank, written in enumerate(of_all_ranks(text + continuation)):
        say(f"rank {rank}: {written!r}")
    say("The split models agree." if agrees else "A split model DIFFERS from the unsplit one.")
    return agrees


def main() -> int:
    arguments = parse(None)
    logging.disable_progress_bar()
    dist.init_process_group("gloo")
    agrees = compare(arguments)
    dist.destroy_process_group()
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
