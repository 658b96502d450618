"""The matmul operators over a real link. test_data_paths.py covers the same code with threads."""

import contextlib

import pytest
from support.hosts import two_hosts
from support.jobs import Job

from comm_ops.declaration import list_operators

BUILT_IN = [
    operator.name for operator in list_operators() if operator.builtin and operator.has_cpu_kernel
]


@pytest.mark.soak
@pytest.mark.multidevice
@pytest.mark.parametrize(
    ("name", "transport"), [*((name, "mpi") for name in BUILT_IN), ("matmul_all_reduce", "gloo")]
)
def test_two_ranks_on_each_of_two_hosts(name, transport, tmp_path):
    arguments = [name, "--device", "cpu", "--report", "report.json"]
    with two_hosts() as hosts, contextlib.ExitStack() as stack:
        if transport == "mpi":
            commands = [hosts.mpirun("mpi", 2, arguments, tmp_path)]
        else:
            commands = [hosts.torchrun(host, 2, arguments) for host in range(2)]
        jobs = [stack.enter_context(Job(words, tmp_path)) for words in commands]
        assert not any(job.wait() for job in jobs), [job.output for job in jobs]
    assert jobs[0].report["verdict"] == "pass"
    assert {plan["transport"] for plan in jobs[0].report["plans"]} == {transport}
