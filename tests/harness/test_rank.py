"""The harness in real jobs: what it refuses, and what it reports beside the verdict."""

import shutil

import pytest

from comm_ops.declaration import find_operator
from comm_ops.job.start import RUN_TASK, launch
from comm_ops.options import RunOptions

pytestmark = pytest.mark.multidevice

EVERY_FIFTH_CALL_WRONG = """
import itertools

import torch
import torch.distributed as dist

calls = itertools.count(1)


def run(a, b, *, group):
    parts = [torch.empty_like(a) for _ in range(group.size())]
    dist.all_gather(parts, a, group=group)
    gathered = torch.cat(parts)
    wrong = next(calls) % 5 == 0 and group.rank() == 1
    return gathered + b + wrong, gathered
"""


def run(op="all_gather_add", ranks=2, task=RUN_TASK, **options):
    return launch(task, RunOptions(op=op, **{"device": "cpu", **options}), ranks, "mpi")


def copy_into(project, op):
    source = find_operator(op).directory
    return shutil.copytree(source, project / "experimental" / source.parent.name / op)


def test_each_rank_says_which_kernel_it_ran_and_which_it_did_not():
    outcome = run()
    assert outcome.status == 0 and len(outcome.result.plans) == 2
    for plan in outcome.result.plans:
        assert plan.notes[0].startswith("ran: the CPU kernel from the local build")
        assert plan.notes[1] == "other kernels, not run: Ascend C (--device sim or npu)"
        assert len(plan.provider["sha256"]) == 64 and plan.transport == "shared memory"


def test_repeat_gives_a_failure_rate_and_the_first_failing_seed(tmp_path):
    (tmp_path / "flaky.py").write_text(EVERY_FIFTH_CALL_WRONG)
    outcome = run(
        impl=f"{tmp_path}/flaky.py:run", repeat=10, seed=100, shape=(8, 8), standard="dual"
    )
    right, wrong = outcome.result.cases[0].ranks
    assert outcome.status == 1 and (right.verdict, right.runs) == ("pass", 10)
    # Of 30 calls, 6 are wrong, each in another run. The first is the second call of the second run.
    assert (wrong.failed_runs, wrong.case["seed"], wrong.mismatches[0].call) == (6, 101, 1)
    assert "times the unfused form's" in wrong.mismatches[0].diagnosis


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": (10**7, 10**7)}, ["does not fit in memory", "needs 5.0 PiB", "is available"]),
        ({"shape": (0, 10**17)}, ["no axis may be longer"]),
        ({"impl": "absent.py:run"}, ["there is no file"]),
        ({"impl": "{folder}/plain.py:run"}, ["must be callable as run(a, b, *, group)"]),
    ],
    ids=["memory", "axis", "file", "signature"],
)
def test_what_cannot_run_is_refused_before_any_case(tmp_path, options, words):
    (tmp_path / "plain.py").write_text("def run(a, b):\n    return a, b\n")
    impl = options.get("impl", "aclnn").format(folder=tmp_path)
    outcome = run(**{**options, "impl": impl})
    assert (outcome.status, outcome.result.cases) == (2, [])
    assert all(each in outcome.result.message for each in words), outcome.result.message


def test_ranks_with_different_binaries_are_refused(tmp_path):
    kernel = next((copy_into(tmp_path, "all_gather_add") / "op_cpu").glob("*.cpp"))
    kernel.write_text(kernel.read_text() + "// another revision\n")
    outcome = run(task="support.uneven_ranks:last_rank_uses_the_project", project=str(tmp_path))
    assert outcome.status == 2 and "binaries differ" in outcome.result.message


def test_a_sanitizer_finding_fails_right_numbers_under_each_schedule(tmp_path):
    kernel = copy_into(tmp_path, "abs") / "op_kernel/abs.cpp"
    free = "xQueue_.FreeTensor(x);"
    kernel.write_text(kernel.read_text().replace(free, free * 2))
    options = {"device": "sim", "project": str(tmp_path), "shape": (64,), "schedule_seed": 4}
    outcome = run("abs", 1, schedules=3, **options)
    (rank,) = outcome.result.cases[0].ranks
    assert (outcome.status, rank.mismatches) == (1, [])
    assert (rank.runs, rank.failed_runs, rank.case["schedule"]) == (3, 3, 4)
    assert [(each.kind, "abs.cpp:" in each.text) for each in rank.problems] == [("sanitizer", True)]
    assert run("abs", 1, sanitize=False, **options).status == 0
