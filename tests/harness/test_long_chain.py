"""A chain of three steps, whose first does not communicate."""

import pytest
from support.planted_moe.commands import comm_ops
from support.toy_operators import declare

from comm_ops.bench.results import load_result
from comm_ops.cli.main import main

pytestmark = pytest.mark.multidevice

COMMON = 'shape="N", sample=(9,), dtypes=("float32",)'
PICKS = 'Input("picks", "N", dtype="int64")'
STEPS = {
    "double": (
        f'inputs=({PICKS},), outputs=(Output("doubled", "N", dtype="int64"),)',
        ("picks", "2 * picks[rank]"),
        "def make_inputs(rng, sizes, *, rank):\n    return {'picks': rng.permutation(sizes['N'])}",
    ),
    "total": (
        'after=("double",), scalars=(GROUP,), '
        'inputs=(Input("own", "N", dtype="int64", taken_from="doubled"),), '
        'outputs=(Output("summed", "N", dtype="int64"),)',
        ("picks", "2 * sum(picks)"),
        "",
    ),
    "pick": (
        'after=("double", "total"), scalars=(GROUP,), '
        'inputs=(Input("sums", "N", dtype="int64", taken_from="summed"), '
        'Input("narrow_picks", "N", dtype="int32")), outputs=(Output("y", "N", dtype="int64"),)',
        ("picks, narrow_picks", "2 * sum(picks)[picks[rank]]"),
        "def make_inputs(rng, sizes, *, rank, earlier):\n"
        "    return {'narrow_picks': earlier['picks']}",
    ),
}
FUNCTIONS = """
import torch.distributed as dist

def double(picks, *, group):
    return 2 * picks

def total(own, *, group):
    summed = own.clone()
    dist.all_reduce(summed, group=group)
    return summed + {error}

def pick(sums, narrow_picks, *, group):
    return sums[narrow_picks.long()]
"""


def write_project(folder, error):
    for name, (declaration, golden, more) in STEPS.items():
        declare(folder, name, f"{declaration}, {COMMON}", *golden)
        with (folder / f"golden/{name}.py").open("a") as file:
            file.write(f"\n\n{more}\n")
    (folder / "mine.py").write_text(FUNCTIONS.format(error=error))


@pytest.mark.parametrize(("error", "wrong"), [(0, set()), (1, {"total.summed"})])
def test_each_step_is_judged_on_inputs_that_the_steps_share(tmp_path, error, wrong):
    write_project(tmp_path, error)
    words = ("run", "pick", "--project", tmp_path, "--device", "cpu", "--nproc", 2)
    run = comm_ops(*words, "--impl", "mine.py", cwd=tmp_path)
    assert run.status == error, run.output
    assert {mismatch["output"] for mismatch in run.of_ranks("mismatches")} == wrong


def test_bench_times_and_checks_it(tmp_path):
    write_project(tmp_path, 0)
    words = ["bench", "pick", "--project", tmp_path, "--impl", tmp_path / "mine.py", "--nproc", 2]
    words += ["-b", 64, "-e", 64, "-n", 1, "-w", 0, "--no-pin", "-J", tmp_path / "run.json"]
    assert main(list(map(str, words))) == 0
    rows = load_result(tmp_path / "run.json").rows
    found = [(row.timed, row.shape, row.size, row.fused.wrong) for row in rows]
    assert found == [("chain", (8,), 128, 0), ("alone", (8,), 64, 0)]
