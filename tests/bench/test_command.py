"""`comm-ops bench` as users run it. Nothing here depends on how fast anything is."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from comm_ops.bench.placements import DEFAULT_PLACEMENTS
from comm_ops.bench.results import load_result
from comm_ops.cli.main import main
from comm_ops.devices.passes import instruction_set
from comm_ops.packaging.requirements import unmet

BENCH = [sys.executable, "-m", "comm_ops", "bench"]
BRIEF = ["-n", "3", "-w", "1", "--no-pin"]
VERSION_1 = str(Path(__file__).with_name("version_1.json"))

ONE_WRONG_ELEMENT = """
import comm_ops

def all_gather_add(a, b, *, group):
    c, gather_out = comm_ops.all_gather_add(a, b, group=group)
    if group.rank() == 1 and (a.data_ptr() % 4096, b.data_ptr() % 4096) == (8, 40):
        c[-1, -1] += 64
    return c, gather_out
"""

COMBINE = "moe_distribute_combine_v2"
WRONG_WHEN_STARVED = """
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import load_unfused

dispatch = load_unfused(find_operator("window_dispatch"))
window_combine = load_unfused(find_operator("window_combine"))

def window_dispatch(*inputs, **keywords):
    outputs = dispatch(*inputs, **keywords)
    if not outputs[3].any():
        outputs[3][-1] = 1
    return outputs
"""


def bench(*words, command=BENCH):
    words = [*command, *map(str, words), *BRIEF]
    return subprocess.run(words, capture_output=True, text=True, timeout=600, check=False)


def table_of(output):
    lines = output.splitlines()
    names = next(line for line in lines if "#wrong" in line).split()[1:]
    return [dict(zip(names, line.split(), strict=True)) for line in lines if line[0] != "#"]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    files = ["-J", folder / "run.json"]
    files += [] if unmet(["matplotlib"]) else ["--plot", folder / "run.svg"]
    done = bench("all_gather_add", "-b", "1K", "-e", "4K", "-f", "2", "--launcher", "mpi", *files)
    assert done.returncode == 0, done.stderr
    return folder, done


@pytest.mark.multidevice
def test_a_sweep_times_and_checks_every_contender(first_run):
    folder, done = first_run
    rows = table_of(done.stdout)
    assert [(row["size"], row["shape"], row["#wrong"]) for row in rows] == [
        ("1024", "1x256", "0"),
        ("2048", "2x256", "0"),
        ("4096", "4x256", "0"),
    ]
    assert done.stderr == ""
    assert {row[name] for row in rows for name in ("worst-at", "least-at")} <= {*DEFAULT_PLACEMENTS}
    result = load_result(folder / "run.json")
    assert result.machine["instruction set"] == instruction_set()
    for row in result.rows:
        assert tuple(row.placements) == DEFAULT_PLACEMENTS
        for timings in (row.timings, *row.placements.values()):
            wrong = {name: timing.wrong for name, timing in timings.items()}
            assert wrong == {"fused": 0, "ordinary": 0, "gloo": 0, "mpi": 0, "compute": None}
        assert row.fused.iterations == 3
        assert row.busbw == pytest.approx(row.size / row.fused.time / 1e3 / 2)


@pytest.mark.multidevice
@pytest.mark.needs("matplotlib")
def test_the_plot_names_the_contenders(first_run):
    drawn = (first_run[0] / "run.svg").read_text()
    assert "unfused, MPI" in drawn and "worst: " in drawn


@pytest.mark.soak
@pytest.mark.multidevice
def test_only_the_size_that_was_quicker_before_is_a_regression(first_run, tmp_path):
    content = json.loads((first_run[0] / "run.json").read_text())
    for row, time in zip(content["rows"], (1e12, 1e-6, 1e12), strict=True):
        for timings in (row["timings"], *row["placements"].values()):
            timings["fused"].update(median=time, round_medians=[time])
    (tmp_path / "old.json").write_text(json.dumps(content))
    done = bench(
        "all_gather_add", "-b", "1K", "-e", "2K", "-f", "2", "--baseline", tmp_path / "old.json"
    )
    assert done.returncode == 1, done.stderr
    assert "REGRESSION at 2x256 float16" in done.stdout
    assert done.stdout.count("REGRESSION") == 1


@pytest.mark.multidevice
def test_a_wrong_element_at_one_placement_fails_under_a_bare_torchrun(tmp_path):
    (tmp_path / "mine.py").write_text(ONE_WRONG_ELEMENT)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc_per_node=2"]
    words = ["all_gather_add", "--shape", "3x5", "--impl", f"{tmp_path}/mine.py:all_gather_add"]
    words += ["--page-offsets", "0/64", "--page-offsets", "8,40/0", "--page-offsets", "40,8/0"]
    done = bench(*words, command=[*torchrun, *BENCH[1:]])
    assert done.returncode != 0
    assert [row["#wrong"] for row in table_of(done.stdout)] == ["1"]
    assert "fused is wrong at 3x5 float16: 1 element(s) of c on rank 1" in done.stdout
    assert "(page offsets: 8,40/0)" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["all_gather_ad"], "Did you mean all_gather_add"),
        (["all_gather_add", "--device", "sim"], "not the chip's"),
        (["all_gather_add", "--impl", "unfused"], "leave it out"),
        (["all_gather_add", "-d", "int8"], "takes float16, bfloat16, float32, not int8"),
        (["all_gather_add", "-f", "1"], "at least 2"),
        (["all_gather_add", "-f", "2", "-i", "1K"], "not allowed with"),
        (["all_gather_add", "--plot", "times.gif"], "must end in .svg"),
        (["all_gather_add", "--json", "."], "this is a folder"),
        (["all_gather_add", "--baseline", "absent.json"], "cannot read the benchmark result"),
        (["all_gather_add", "--page-offsets", "64"], "must be INPUTS/OUTPUTS"),
        (["all_gather_add", "--page-offsets", "0/0,0/64"], "Repeat the option"),
        (["all_gather_add", "--page-offsets", "0/65536"], "outside a page"),
        (["all_gather_add", "--page-offsets", "0/0", "--device", "npu"], "leave it out on npu"),
        (["all_gather_add", "--page-offsets", "0/0", "--baseline", VERSION_1], "one of allocated"),
        (["all_gather_add", "--only", "chain"], "nothing runs before all_gather_add"),
        (["all_gather_add", "--set", "routing=uniform"], "has no param or attribute"),
        ([COMBINE, "--set", "ruting=uniform"], "Did you mean routing"),
        ([COMBINE, "--set", "routing=uniform,hot_exprt"], "Did you mean hot_expert"),
        ([COMBINE, "--set", "routing"], "give it as routing=VALUE"),
        ([COMBINE, "--set", "quant_mode=int8"], "must be of type int, not 'int8'"),
        ([COMBINE, "--set", "quant_mode=1"], "quant_mode must be 0 or 2"),
        ([COMBINE, "--shape", "8x64x2x7", "--nproc", "2"], "must be a multiple of the 2 ranks"),
    ],
)
def test_bad_input_is_refused_before_any_rank_starts(words, message, capsys):
    assert main(["bench", *words]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.multidevice
def test_a_chain_is_timed_whole_and_alone_and_a_wrong_step_is_named(tmp_path):
    (tmp_path / "pair.py").write_text(WRONG_WHEN_STARVED)
    files = ["-J", tmp_path / "run.json"]
    files += [] if unmet(["matplotlib"]) else ["--plot", tmp_path / "run.svg"]
    words = ["--shape", "5x32x2x8", "--set", "routing=uniform,one_rank", "--launcher", "mpi"]
    words += ["--page-offsets", "0/24", "--page-offsets", "64,128/0,1088"]
    done = bench("window_combine", "--impl", tmp_path / "pair.py", *words, *files)
    assert done.returncode == 1, done.stderr
    columns = ("routing", "timed", "size", "#wrong")
    assert [tuple(map(row.get, columns)) for row in table_of(done.stdout)] == [
        ("uniform", "chain", "1280", "0"),
        ("uniform", "alone", "640", "0"),
        ("one_rank", "chain", "1280", "2"),
        ("one_rank", "alone", "640", "2"),
    ]
    assert "routing=one_rank: 1 element(s) of window_dispatch.expert_token_nums" in done.stdout
    for row in load_result(tmp_path / "run.json").rows:
        assert (row.timings["gloo"].wrong, row.timings["mpi"].wrong) == (0, 0)
    if not unmet(["matplotlib"]):
        assert "alone, routing=one_rank" in (tmp_path / "run.svg").read_text()
