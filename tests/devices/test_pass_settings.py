"""The settings of the CPU kernels' passes, and the counts behind their threads."""

import os
import subprocess
import sys

import pytest

from comm_ops.control.placement import without_placement
from comm_ops.devices import pass_threads, passes
from comm_ops.errors import UsageError


def in_a_new_process(**variables):
    program = "from comm_ops.devices import passes; print(passes.instruction_set())"
    command, environment = [sys.executable, "-c", program], os.environ | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_the_variable_picks_the_instruction_set():
    assert in_a_new_process(COMM_OPS_INSTRUCTION_SET="portable").stdout == "portable\n"
    widest = passes.instruction_sets()[0]
    assert in_a_new_process(COMM_OPS_INSTRUCTION_SET="").stdout == f"{widest}\n"


@pytest.mark.parametrize(
    ("variable", "offered"),
    [("COMM_OPS_INSTRUCTION_SET", "portable"), ("COMM_OPS_PASS_VARIANT", "streamed")],
)
def test_a_bad_variable_is_refused_with_the_good_values(variable, offered):
    last_line = in_a_new_process(**{variable: "fast"}).stderr.splitlines()[-1]
    assert f'UsageError: {variable} is "fast", but there is no such' in last_line
    assert offered in last_line


def test_a_set_that_the_processor_lacks_is_refused():
    before = passes.instruction_set()
    with pytest.raises(UsageError, match=r"does not have it\. Give one of: .*portable"):
        passes.use_instruction_set("avx2" if "neon" in passes.instruction_sets() else "neon")
    assert passes.instruction_set() == before


V1 = "cpu,cpuacct/{}cpu.cfs_{}_us"


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "350000 100000"}, 3),
        ("0::/elsewhere", {"cpu.max": "50000 100000"}, 1),
        (
            "2:cpu,cpuacct:/a",
            {V1.format("a/", "quota"): "-1", V1.format("a/", "period"): "5"},
            None,
        ),
        ("2:cpu,cpuacct:/a", {V1.format("", "quota"): "20", V1.format("", "period"): "5"}, 4),
        ("3:cpuset:/", {"cpu.max": "100000 100000"}, None),
    ],
)
def test_the_tightest_quota_counts(tmp_path, membership, files, cores):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert pass_threads.cpu_quota(tmp_path) == cores


@pytest.mark.parametrize(("local", "ranks"), [({"MPI_LOCALNRANKS": "4"}, 4), ({}, 8)])
def test_all_ranks_may_be_here_unless_the_launcher_says(monkeypatch, local, ranks):
    for name in os.environ.keys() - without_placement(os.environ).keys():
        monkeypatch.delenv(name)
    for name, value in {"PMI_RANK": "0", "PMI_SIZE": "8", "MPI_LOCALRANKID": "0", **local}.items():
        monkeypatch.setenv(name, value)
    assert pass_threads.host_ranks() == ranks
