"""`--asan` sees a CPU kernel's stray accesses that change no result and no guard."""

import json
import re
import shlex
import sys

import pytest
from support.jobs import Job, command, run_job
from support.straying.task import PROJECT

pytestmark = pytest.mark.multidevice

RUN = ["straying_gather", "--project", PROJECT, "--device", "cpu"]
SOURCE = PROJECT / "experimental/mc2/straying_gather/op_cpu/straying_gather.cpp"


def line_of(stray):
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    return next(f"{SOURCE.name}:{number}" for number, text in lines if f'"{stray}"' in text)


@pytest.mark.parametrize(
    ("stray", "finding"),
    [
        ("past_a_part", "heap-buffer-overflow"),
        ("past_a_piece", "heap-buffer-overflow"),
        pytest.param("past_staged", "heap-buffer-overflow", marks=pytest.mark.soak),
        ("past_an_input", "use-after-poison"),
        ("an_old_part", "heap-use-after-free"),
    ],
)
def test_a_stray_read_ends_the_job_at_its_line(tmp_path, stray, finding):
    job = run_job("run:mpi", 2, [*RUN, "--asan"], tmp_path, STRAY=stray)
    assert (job.status, job.report["verdict"]) == (3, "error"), job.output
    assert f"AddressSanitizer: {finding}" in job.output
    assert line_of(stray) in job.output


def test_only_the_flag_sees_it_and_a_replay_keeps_the_flag(tmp_path):
    assert run_job("run:mpi", 1, RUN, tmp_path, STRAY="past_scratch").status == 0
    assert run_job("run:mpi", 1, [*RUN, "--asan"], tmp_path, STRAY="past_scratch").status == 3
    (bundle,) = tmp_path.glob("output/replay/*.json")
    assert json.loads(bundle.read_text())["settings"]["asan"]
    replay = [sys.executable, "-m", "comm_ops", "replay", bundle, "--launcher", "mpi"]
    with Job(replay, tmp_path, STRAY="past_scratch") as job:
        assert job.wait() == 3
        assert line_of("past_scratch") in job.output


def test_a_bare_launcher_is_told_the_words_that_make_a_right_kernel_pass(tmp_path):
    refused = run_job("mpi", 2, [*RUN, "--asan"], tmp_path, STRAY="none")
    assert refused.status == 2
    (words,) = re.findall(r"before the launcher: (.*)", refused.output)
    with Job(
        [*shlex.split(words), *command("mpi", 2, [*RUN, "--asan"])], tmp_path, STRAY=""
    ) as job:
        assert job.wait() == 0, job.output
        assert "under AddressSanitizer" in job.output


def test_another_impl_is_refused(tmp_path):
    job = run_job("run:mpi", 1, [*RUN, "--asan", "--impl", "torch"], tmp_path)
    assert job.status == 2
    assert "--asan checks a CPU kernel" in job.output


def test_a_compiler_without_the_sanitizer_is_refused_with_a_report(tmp_path):
    compiler = tmp_path / "g++"
    compiler.write_text(
        '#!/bin/sh\n[ "$1" = -print-file-name=libasan.so ] && exec echo libasan.so\nexec g++ "$@"\n'
    )
    compiler.chmod(0o755)
    job = run_job("run:mpi", 1, [*RUN, "--asan"], tmp_path, CXX=str(compiler))
    assert (job.status, job.report["verdict"]) == (2, "error"), job.output
    assert "needs GCC's libasan.so" in job.output
