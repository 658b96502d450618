"""Split the MLP blocks of distilgpt2 over the ranks, and compare with the unsplit model.

    torchrun --nproc_per_node 2 examples/split_distilgpt2.py

Each rank keeps some columns of a block's first matrix and the same rows of its second, so one
matmul_all_reduce finishes the block. It needs `transformers`, which downloads the model.
"""

import argparse
import copy
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

import comm_ops

MODEL = "distilbert/distilgpt2"
# float32 sums of 3072 terms in another order, on logits of up to about 150.
LOGIT_TOLERANCE = 1e-3

MatmulAllReduce = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def on_gloo(x1: torch.Tensor, x2: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    output = torch.addmm(bias, x1.flatten(0, -2), x2)
    dist.all_reduce(output)
    return output.view(*x1.shape[:-1], -1)


class SplitMlp(torch.nn.Module):
    def __init__(self, whole: Any, matmul_all_reduce: MatmulAllReduce) -> None:
        super().__init__()
        rank, ranks = dist.get_rank(), dist.get_world_size()
        self.up = whole.c_fc.weight.tensor_split(ranks, dim=1)[rank].contiguous()
        self.up_bias = whole.c_fc.bias.tensor_split(ranks)[rank]
        self.down = whole.c_proj.weight.tensor_split(ranks)[rank].clone()
        # The bias is inside the sum over ranks, so only one of them may add it.
        self.down_bias = whole.c_proj.bias * (rank == 0)
        self.activation = whole.act
        self.matmul_all_reduce = matmul_all_reduce

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = self.activation(x @ self.up + self.up_bias)
        return self.matmul_all_reduce(hidden, self.down, self.down_bias)


def split(model: Any, matmul_all_reduce: MatmulAllReduce) -> Any:
    shared_weights = {id(parameter): parameter for parameter in model.parameters()}
    result = copy.deepcopy(model, shared_weights)
    for block in result.transformer.h:
        block.mlp = SplitMlp(block.mlp, matmul_all_reduce)
    return result


def decode(model: Any, prompt: torch.Tensor, count: int) -> tuple[list[int], torch.Tensor, float]:
    """Greedy tokens, the logits of every position, and the seconds per token."""
    prompt_logits = model(prompt).logits[0]  # also warms up
    start = time.perf_counter()
    output = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        pad_token_id=model.config.eos_token_id,
        do_sample=False,
        min_new_tokens=count,
        max_new_tokens=count,
        output_logits=True,
        return_dict_in_generate=True,
    )
    seconds = (time.perf_counter() - start) / count
    return (
        output.sequences[0, -count:].tolist(),
        torch.cat([prompt_logits, *output.logits]),
        seconds,
    )


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--prompt", default="Two small machines can share one model if")
    parser.add_argument("--tokens", type=int, default=48)
    arguments = parser.parse_args()
    if arguments.tokens < 1 or not arguments.prompt:
        parser.error("give a prompt and at least one token")

    logging.disable_progress_bar()
    dist.init_process_group("gloo")
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer(arguments.prompt, return_tensors="pt").input_ids
    whole = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    models = {
        "unsplit": whole,
        "split, gloo": split(whole, on_gloo),
        "split, comm_ops": split(whole, comm_ops.matmul_all_reduce),
    }
    results = {name: decode(model, prompt, arguments.tokens) for name, model in models.items()}

    expected_tokens, expected_logits, _ = results["unsplit"]
    lines = [repr(arguments.prompt + str(tokenizer.decode(results["split, comm_ops"][0]))), ""]
    lines.append(f"{'model':<18}{'tokens/s':>9}{'same tokens':>13}{'largest logit error':>21}")
    agrees = True
    for name, (tokens, logits, seconds) in results.items():
        same, error = tokens == expected_tokens, float((logits - expected_logits).abs().max())
        agrees = agrees and same and error <= LOGIT_TOLERANCE
        lines.append(f"{name:<18}{1 / seconds:>9.1f}{'yes' if same else 'NO':>13}{error:>21.2g}")
    if dist.get_rank() == 0 or not agrees:
        print("\n".join(lines))
    dist.destroy_process_group()
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
