"""The ranks of `comm-ops run`, forked from this process and stopped at the first failure."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import re
import signal
import tempfile
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from pathlib import Path

import psutil

from comm_ops.build.compiler import BuildError
from comm_ops.control.counted_group import CountedGroup
from comm_ops.control.placement import Placement
from comm_ops.control.progress import PeerError
from comm_ops.control.torch_groups import TorchGroups
from comm_ops.devices import Device
from comm_ops.errors import UsageError
from comm_ops.harness.rank import run_cases

# A hang is never judged by the clock, which a busy machine would run out. No step of a correct
# kernel takes this processor time, or leaves all threads asleep for so many looks.
MOST_CPU_SECONDS_OF_A_STEP = 8
MOST_CPU_SECONDS_AT_AN_EDGE = 120
MOST_IDLE_LOOKS = 60
SECONDS_BETWEEN_LOOKS = 0.1
MOST_BYTES = 4 << 30


@dataclass
class Ending:
    how: str = "passed"
    """Or `mismatch`, `error`, `crash`, `hang`, `no build`, `identical`, or a problem's kind."""
    text: str = ""
    passed: list[str] = field(default_factory=list)
    case: str | None = None
    """The one that did not pass."""
    warning: str = ""
    warned: str | None = None
    """The case that gave it."""
    binary: str = ""


def run_job(cases, options, setting, known_binary=None):
    """With `known_binary`, a build that gives those very bytes is not run."""
    context = multiprocessing.get_context("fork")
    steps = context.RawArray("q", setting.ranks)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        pipes, ranks = [], []
        for rank in range(setting.ranks):
            ours, theirs = context.Pipe(duplex=False)
            progress = _Progress(theirs, steps, rank)
            arguments = cases, options, setting, Path(folder), progress
            ranks.append(context.Process(target=_be_rank, args=arguments, daemon=True))
            ranks[-1].start()
            cleanup.callback(_end, ranks[-1])
            theirs.close()
            pipes.append(cleanup.enter_context(ours))
        ending = Ending()
        _follow(ending, cases, pipes, ranks, steps, known_binary)
    if ending.how != "passed":
        ending.case = cases[min(len(ending.passed), len(cases) - 1)].id
    return ending


def _follow(ending, cases, pipes, ranks, steps, known_binary):
    watchdog, results, running = _Watchdog(ranks, steps), {}, list(pipes)
    while running and ending.how == "passed":
        ready = wait(running, SECONDS_BETWEEN_LOOKS)
        if not ready:
            at_edge = any(case.edge for case in cases[len(ending.passed) :][:1])
            most = MOST_CPU_SECONDS_AT_AN_EDGE if at_edge else MOST_CPU_SECONDS_OF_A_STEP
            ending.how, ending.text = watchdog.look(most) or (ending.how, "")
        for pipe in ready[:1]:
            try:
                kind, *content = pipe.recv()
            except EOFError:
                rank = ranks[pipes.index(pipe)]
                rank.join()
                kind, content = "failed", ("crash", f"a rank ended with {rank.exitcode}")
            if kind == "done":
                running.remove(pipe)
            elif kind == "failed":
                ending.how, ending.text = content
            elif kind == "built":
                ending.binary = content[0]
                ending.how = "identical" if ending.binary == known_binary else ending.how
            else:
                case, result = content
                results[case] = results.get(case, 0) + 1
                if result.warnings and not ending.warned:
                    ending.warning, ending.warned = result.warnings[0], case
                if result.verdict not in ("pass", "skip"):
                    ending.how, ending.text = _first_fault(result)
                elif results[case] == len(pipes):
                    ending.passed.append(case)


def _first_fault(result):
    for problem in result.problems:
        return problem.kind, problem.text
    for each in result.mismatches:
        return "mismatch", f"{each.count} of {each.total} elements of {each.output} are wrong"
    return "failed", result.reason


def _end(rank):
    """With the compilers that it started."""
    if rank.exitcode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(rank.pid, signal.SIGKILL)
        rank.kill()
    rank.join()


class _Watchdog:
    def __init__(self, ranks, steps):
        self._processes, self._steps = [psutil.Process(rank.pid) for rank in ranks], steps
        self._seen, self._cpu_before, self._idle_looks = None, [], 0

    def look(self, most_cpu_seconds):
        cpu = [sum(process.cpu_times()[:2]) for process in self._processes]
        if list(self._steps) != self._seen or min(self._steps) < 0:
            self._seen, self._cpu_before, self._idle_looks = list(self._steps), cpu, 0
        self._idle_looks += not any(map(_has_runnable_thread, self._processes))
        if max(a - b for a, b in zip(cpu, self._cpu_before, strict=True)) > most_cpu_seconds:
            return "hang", "a rank computes without end"
        if self._idle_looks > MOST_IDLE_LOOKS:
            return "hang", "all ranks wait"
        if any(process.memory_info().rss > MOST_BYTES for process in self._processes):
            return "crash", "a rank takes ever more memory"
        return None


def _has_runnable_thread(process):
    for status in Path(f"/proc/{process.pid}/task").glob("*/stat"):
        with contextlib.suppress(OSError):
            if status.read_text().rpartition(")")[2].split()[0] != "S":
                return True
    return False


def _be_rank(cases, options, setting, folder, progress):
    os.setpgid(0, 0)
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(silence, stream)
    if setting.window_megabytes:
        os.environ["HCCL_BUFFSIZE"] = str(setting.window_megabytes)
    if setting.variant:
        os.environ["COMM_OPS_PASS_VARIANT"] = setting.variant
    if not setting.one_host:
        Device.communicator = functools.partialmethod(Device.communicator, share_memory=False)
    rank, size = progress.rank, setting.ranks
    placement = Placement("mpi", rank, size, rank, size)
    engine = _PipeEngine(folder, "job", rank, size)
    group = CountedGroup(engine, placement, TorchGroups(placement, None), range(size))
    try:
        run_cases(cases, options, group, progress)
        progress.send("done")
    except BuildError as error:
        progress.send("failed", "no build", str(error))
    except (PeerError, UsageError) as error:
        progress.send("failed", _cause_of_stop(str(error)), str(error))
    except Exception as error:
        progress.send("failed", "exception", repr(error))
    # Leaving would make the peers fail too.
    os.read(multiprocessing.parent_process().sentinel, 1)
    os._exit(0)


def _cause_of_stop(message):
    """The simulator itself ends a kernel that crashes, hangs or breaks a rule."""
    rule = re.search(r"\[([a-z-]+)\] in kernel", message)
    causes = {"crash": "crash", "hang": "hang", "deadlock": "hang"}
    return causes.get(rule[1], "sanitizer") if rule else "error"


class _Progress:
    def __init__(self, pipe, steps, rank):
        self._pipe, self._steps, self.rank = pipe, steps, rank
        self._count, self._unhurried = 0, 0

    def send(self, *message):
        self._pipe.send(message)

    def announce(self, plan):
        self.send("built", plan.provider["sha256"])

    def step(self, *_):
        self._count += 1
        self._steps[self.rank] = -1 if self._unhurried else self._count

    @contextlib.contextmanager
    def unhurried(self, _stage):
        self._unhurried += 1
        self.step()
        try:
            yield
        finally:
            self._unhurried -= 1
            self.step()

    def watch(self, _probe):
        pass

    def finished(self, case, result):
        self.send("result", case, result)


class _PipeEngine:
    """Stands in for MPI. Each group has a named pipe from each member to each other."""

    def __init__(self, folder, name, rank, size):
        self._folder, self._rank, self._size = folder, rank, size
        name = name.replace("/", "-")
        self._peers = {
            peer: (self._open(f"{name} {rank} {peer}"), self._open(f"{name} {peer} {rank}"))
            for peer in range(size)
            if peer != rank
        }

    def _open(self, name):
        with contextlib.suppress(FileExistsError):
            os.mkfifo(self._folder / name)
        return Connection(os.open(self._folder / name, os.O_RDWR))

    def all_gather(self, send, receive):
        self._exchange([send] * self._size, self._parts(receive))

    def all_to_all(self, send, receive):
        self._exchange(self._parts(send), self._parts(receive))

    def all_to_all_uneven(self, send, sent, receive, received):
        self._exchange(self._parts(send, sent), self._parts(receive, received))

    def split(self, name, ranks):
        return ranks and _PipeEngine(self._folder, name, ranks.index(self._rank), len(ranks))

    def _parts(self, whole, lengths=None):
        ends = itertools.accumulate(lengths or [len(whole) // self._size] * self._size, initial=0)
        return [whole[start:end] for start, end in itertools.pairwise(ends)]

    def _exchange(self, sent, received):
        received[self._rank][:] = sent[self._rank]
        # Of each pair the lower rank sends first, so a full pipe always has a reader.
        for peer, (outward, inward) in self._peers.items():
            if self._rank < peer:
                outward.send_bytes(sent[peer])
            inward.recv_bytes_into(received[peer])
            if self._rank > peer:
                outward.send_bytes(sent[peer])
