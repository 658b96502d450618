"""The doctor's round: the host's checks, then a collective under each launcher that works."""

import platform
import socket
from concurrent.futures import ThreadPoolExecutor

from comm_ops import __version__
from comm_ops.control.placement import read_placement
from comm_ops.doctor import ascend, pytorch, tools
from comm_ops.doctor.finding import Finding
from comm_ops.errors import EXIT_PASS, EXIT_USAGE, UsageError
from comm_ops.job.start import DEFAULT_RANKS, join_job, launch, under_launcher
from comm_ops.options import RunOptions

_TASK = "comm_ops.doctor.collective:prove_connection"
_CHECKS = (
    tools.check_compiler,
    tools.check_cache,
    pytorch.check_torch,
    ascend.check_cann,
    tools.check_mpi,
    tools.check_gdb,
    ascend.check_packages,
)
_CONNECTION_REMEDY = "see the message above, and docs/failures.md"


def examine(device: str, nproc: int | None, launcher: str | None, timeout: float) -> int:
    """Print the report. The status is 0 unless there is a problem."""
    if under_launcher():
        return _examine_as_rank(device, timeout)
    findings = _examine_host()
    if device == "auto":
        cards = ascend.usable_cards()
        device = "npu" if cards else "cpu"
        nproc = nproc or min(cards, DEFAULT_RANKS)
    options = RunOptions(op="doctor", device=device, timeout=timeout)
    working = {finding.topic for finding in findings if finding.state == "ok"}
    usable = [name for name, topic in (("torchrun", "torch"), ("mpi", "MPI")) if topic in working]
    launchers = [launcher] if launcher else usable
    problems = sum(finding.state == "PROBLEM" for finding in findings)
    problems += sum(not _connects(name, options, nproc) for name in launchers)
    if not launchers:
        print(
            Finding("collective", "PROBLEM", "no launcher works", "repair torch or MPI, as above")
        )
        problems += 1
    print(f"\n{problems or 'no'} problem{'s' * (problems != 1)} found")
    return EXIT_USAGE if problems else EXIT_PASS


def _examine_host() -> list[Finding]:
    with ThreadPoolExecutor(len(_CHECKS)) as pool:
        findings = [each for found in pool.map(lambda check: check(), _CHECKS) for each in found]
    host = f"{socket.gethostname()} ({platform.machine()}, Python {platform.python_version()})"
    # One write, so that the reports of several hosts do not mix.
    print(
        "\n".join([f"comm-ops {__version__} on {host}", *map(str, findings), ""]),
        end="",
        flush=True,
    )
    return findings


def _connects(launcher: str, options: RunOptions, nproc: int | None) -> bool:
    """The job prints its own finding, or its error."""
    try:
        outcome = launch(_TASK, options, nproc, launcher)
    except UsageError as error:
        print(Finding("collective", "PROBLEM", str(error)), flush=True)
        return False
    if outcome.result.verdict == "error":
        print(
            Finding("collective", "PROBLEM", f"it failed under {launcher}", _CONNECTION_REMEDY),
            flush=True,
        )
    return outcome.status == EXIT_PASS


def _examine_as_rank(device: str, timeout: float) -> int:
    """Under a bare launcher: each host reports once, and its own ranks make the collective."""
    findings = _examine_host() if read_placement().local_rank == 0 else []
    if device == "auto":
        device = "npu" if ascend.usable_cards() else "cpu"
    status = join_job(_TASK, RunOptions(op="doctor", device=device, timeout=timeout))
    return status or (
        EXIT_USAGE if any(each.state == "PROBLEM" for each in findings) else EXIT_PASS
    )
