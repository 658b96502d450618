"""What a benchmark is asked to do. The short flags are those of nccl-tests."""

import argparse
import dataclasses
import re
from dataclasses import dataclass
from typing import Any

from comm_ops.bench.placements import DEFAULT_PLACEMENTS, parse_placement
from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.shapes import Shape, parse_shape
from comm_ops.options import checked, non_negative, positive_int, whole_number

AVERAGES = ("rank0", "mean", "min", "max")
"""How `time` is taken over the ranks, in the order of nccl-tests' -a."""
CHAIN, ALONE = "chain", "alone"
"""What is timed of an operator that ends a chain: all the steps, or only its own."""


@dataclass(frozen=True, kw_only=True)
class BenchSettings:
    min_bytes: int | None = None
    max_bytes: int | None = None
    step_bytes: int | None = None
    step_factor: int | None = None
    shapes: tuple[Shape, ...] = ()
    datatype: str | None = None
    assignments: tuple[str, ...] = ()
    only: str | None = None
    placements: tuple[str, ...] = ()

    iters: int | None = None
    warmup_iters: int | None = None
    agg_iters: int = 1
    check: int = 1
    average: str = "mean"
    threads: int = 1
    pin: bool = True

    json: str | None = None
    plot: str | None = None
    baseline: str | None = None
    noise: float = 10.0

    def timed_parts(self, in_a_chain: bool) -> tuple[str, ...]:
        """Each gets a row at every size."""
        return ((self.only,) if self.only else (CHAIN, ALONE)) if in_a_chain else ("",)

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> "BenchSettings":
        given = {each.name: getattr(arguments, each.name) for each in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in given.items() if value is not None})


def add_bench_arguments(parser: argparse.ArgumentParser) -> None:
    as_bytes: dict[str, Any] = {"type": byte_count, "metavar": "BYTES"}
    count: dict[str, Any] = {"type": positive_int, "metavar": "N"}
    any_count: dict[str, Any] = {"type": whole_number, "metavar": "N"}

    sizes = parser.add_argument_group(
        "sizes (bytes of the whole collective; K, M and G are binary)"
    )
    add = sizes.add_argument
    add("-b", "--minbytes", dest="min_bytes", help="the first size (default: 8K)", **as_bytes)
    add("-e", "--maxbytes", dest="max_bytes", help="the last size (default: 8M)", **as_bytes)
    step = sizes.add_mutually_exclusive_group().add_argument
    step("-i", "--stepbytes", dest="step_bytes", help="add this between sizes", **as_bytes)
    step(
        "-f",
        "--stepfactor",
        dest="step_factor",
        type=_factor,
        metavar="N",
        help="multiply by this between sizes (default: 4)",
    )
    add(
        "--shape",
        dest="shapes",
        action="append",
        type=checked(parse_shape),
        help="time this shape; repeatable. With -b or -e, its first length is swept",
    )
    add("-d", "--datatype", "--dtype", type=checked(_datatype), help="fp16, bf16, fp32 or all")

    add = parser.add_argument_group("calls").add_argument
    add(
        "--set",
        dest="assignments",
        action="append",
        metavar="NAME=VALUE,...",
        help="time these values of a param or attribute, as routing=uniform,hot_expert or "
        "quant_mode=2; repeatable (default: every choice of each param)",
    )
    add(
        "--only",
        choices=(CHAIN, ALONE),
        help="of an operator that ends a chain, time only the whole chain, or only it alone",
    )
    add(
        "--page-offsets",
        dest="placements",
        action="append",
        type=checked(parse_placement),
        metavar="INPUTS/OUTPUTS",
        help="time this placement: the bytes from the start of a page to the inputs and to the "
        f"outputs; repeatable (default, and `default`: {' '.join(DEFAULT_PLACEMENTS)})",
    )

    add = parser.add_argument_group("timing").add_argument
    add(
        "-n",
        "--iters",
        help="timed iterations at each placement (default: about 0.25 s of them in all)",
        **count,
    )
    add(
        "-w",
        "--warmup_iters",
        help="untimed iterations first, at each placement (default: 3, at the first)",
        **any_count,
    )
    add("-m", "--agg_iters", help="calls in one iteration (default: 1)", **count)
    add("-c", "--check", help="checked calls at each size and placement (default: 1)", **any_count)
    add(
        "-a",
        "--average",
        type=_average,
        metavar="|".join(AVERAGES),
        help="how `time` is taken over the ranks (default: mean); also 0 to 3",
    )
    add("--threads", help="torch's threads on each rank (default: 1)", **count)
    add("--no-pin", dest="pin", action="store_false", help="do not give each rank its own cores")

    add = parser.add_argument_group("results").add_argument
    add("-J", "--json", "--report", metavar="F.json", help="write them as JSON")
    add("--plot", metavar="F.svg", help="draw them: .svg, .png or .pdf")
    add("--baseline", metavar="OLD.json", help="fail if a size is slower than in this earlier run")
    add(
        "--noise",
        type=non_negative,
        metavar="PERCENT",
        help="the slow-down that --baseline allows on top of the measured spread (default: 10)",
    )


def byte_count(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:([KMG])I?)?B?", text.strip().upper())
    count = int(float(match[1]) * 1024 ** " KMG".index(match[2] or " ")) if match else 0
    if count < 1:
        raise argparse.ArgumentTypeError(f"{text!r} must be a size such as 512, 8K or 32M")
    return count


def _factor(text: str) -> int:
    if positive_int(text) < 2:
        raise argparse.ArgumentTypeError("the factor must be at least 2")
    return int(text)


def _datatype(text: str) -> str:
    return "all" if text.lower() == "all" else canonical_dtype(text)


def _average(text: str) -> str:
    names = {**dict(zip("0123", AVERAGES, strict=True)), **{name: name for name in AVERAGES}}
    if text not in names:
        raise argparse.ArgumentTypeError(f"{text!r} must be one of {', '.join(names)}")
    return names[text]
