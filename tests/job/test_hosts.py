"""Ranks on two hosts, which are network namespaces here."""

import contextlib

import pytest
from support.faults import Fault, judge
from support.hosts import two_hosts
from support.jobs import NEEDS_OPEN_MPI, Job, wait_until

pytestmark = pytest.mark.multidevice
soak = pytest.mark.soak
OPEN_MPI = pytest.param("openmpi", marks=[soak, NEEDS_OPEN_MPI])


@pytest.fixture
def hosts():
    with two_hosts() as made:
        yield made


@contextlib.contextmanager
def started(hosts, launcher, ranks_per_host, arguments, folder, start=Job, may_stay=()):
    """The launchers of the job, rank 0's first."""
    if launcher == "torchrun":
        commands = [hosts.torchrun(host, ranks_per_host, arguments) for host in range(2)]
    else:
        commands = [hosts.mpirun(launcher, ranks_per_host, arguments, folder)]
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(start(words, folder)) for words in commands]
        yield jobs
        assert [each for job in jobs for each in job.leftovers(may_stay=may_stay)] == []


@pytest.mark.parametrize(
    ("launcher", "ranks_per_host", "options", "transport"),
    [
        ("torchrun", 1, "--device cpu", "gloo"),
        ("mpi", 2, "--device cpu", "mpi"),
        pytest.param("torchrun", 2, "--device cpu --level l1", "gloo", marks=soak),
        pytest.param("torchrun", 1, "--device sim", "gloo", marks=soak),
        pytest.param("mpi", 1, "--device sim", "mpi", marks=soak),
        pytest.param("mpi", 2, "--impl unfused", "gloo", marks=soak),
        pytest.param("openmpi", 2, "--device cpu", "mpi", marks=[soak, NEEDS_OPEN_MPI]),
    ],
)
def test_data_goes_through_the_engine(
    hosts, tmp_path, launcher, ranks_per_host, options, transport
):
    arguments = ["all_gather_add", *options.split(), "--report", "report.json"]
    with started(hosts, launcher, ranks_per_host, arguments, tmp_path) as jobs:
        assert not any(job.wait() for job in jobs), [job.output for job in jobs]
    report = jobs[0].report
    assert (report["verdict"], report["world_size"]) == ("pass", 2 * ranks_per_host)
    assert {plan["transport"] for plan in report["plans"]} == {transport}
    assert f"transport: {transport}" in jobs[0].output


@soak
@pytest.mark.parametrize("launcher", ["torchrun", "mpi", OPEN_MPI])
@pytest.mark.parametrize(
    ("kind", "moment", "rank"),
    [("kill", "start", 1), ("segfault", "start", 0), ("segfault", "step", 1), ("sleep", "step", 0)],
)
def test_a_fault_on_either_host(hosts, tmp_path, launcher, kind, moment, rank):
    fault = Fault(kind, moment, launcher, ranks=2, rank=rank, count=25)
    with started(hosts, launcher, 1, fault.arguments(2), tmp_path, fault.start) as jobs:
        statuses = [job.wait() for job in jobs]
    output = "".join(job.output for job in jobs)
    assert judge(fault, all(statuses), jobs[0].report, output, tmp_path / "fired") == [], output


@soak
@pytest.mark.parametrize("launcher", ["torchrun", "mpi", OPEN_MPI])
def test_a_cut_link_ends_the_job_on_both_hosts(hosts, tmp_path, launcher):
    # The planted "fault" does nothing but show that the ranks are in mid-case.
    signal = Fault("skip", "step", launcher, ranks=2, rank=1, count=25)
    arguments = [*signal.arguments(3), "--repeat", 10**9]
    # Open MPI's own daemon, and the shell that stands for ssh, wait on for the lost host.
    with started(hosts, launcher, 1, arguments, tmp_path, signal.start, ("prted", "sh")) as jobs:
        assert wait_until((tmp_path / "fired").exists)
        hosts.cut_link()
        assert 0 not in [job.wait() for job in jobs]
    report = jobs[0].report
    assert (report["verdict"], report["culprits"]) == ("error", [1]), jobs[0].output
    assert jobs[0].output.count("does not answer (is the link down?)") == 1
    if launcher == "torchrun":
        assert jobs[1].output.count("rank 0's host stopped answering") == 1
