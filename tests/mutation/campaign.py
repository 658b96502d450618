"""Runs the judge in copies of the tree, and sums up its verdicts."""

import collections
import fcntl
import os
import shutil
import subprocess
import sys

from mutation.records import CLASSES, DEPTHS, stale_reasons
from mutation.sources import DEFAULT, DEVICES, ROOT, all_mutants, device_of, runs_for

from comm_ops.build import address_sanitizer

_COPIED = ("comm_ops", "experimental", "golden", "tests/mutation")
# A warning must not stop a mutant's build, and none of the user's packages may take its place.
_UNSET = ("COMM_OPS_WERROR", "HCCL_", "ASCEND_", "COMM_OPS_PROFILE_DIR")
_KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def judge(mutants, folder, depth, *, again=False):
    """Whether it came to its end. The two devices' campaigns may share a folder at one time."""
    folder.mkdir(parents=True, exist_ok=True)
    finished = True
    for device in DEVICES:
        chosen = [each for each in mutants if device_of(each) == device]
        chosen.sort(key=lambda each: runs_for(each.file)[0].op)
        with (folder / f"{device}.lock").open("w") as lock:
            if chosen:
                fcntl.flock(lock, fcntl.LOCK_EX)
                finished &= _judge_in_copy(chosen, folder / device, depth, again) == 0
    return finished


def _judge_in_copy(mutants, tree, depth, again):
    shutil.rmtree(tree, ignore_errors=True)
    for part in _COPIED:
        shutil.copytree(ROOT / part, tree / part, ignore=shutil.ignore_patterns("__pycache__"))
    (tree / "this-is-a-copy").touch()
    environment = {key: value for key, value in os.environ.items() if not key.startswith(_UNSET)}
    environment |= _KEEP_FREED_MEMORY
    environment |= dict.fromkeys(_ONE_THREAD, "1") | {"PYTHONPATH": f"{tree}:{tree / 'tests'}"}

    def call(depth, mode="resume", prefix=()):
        arguments = [tree.parent, depth, mode, *(each.name for each in mutants)]
        command = [*prefix, sys.executable, "-m", "mutation.judge", *arguments]
        return subprocess.call(command, cwd=tree, env=environment)

    mode = "again" if again else "resume"
    if depth != DEPTHS[-1] or device_of(mutants[0]) != "cpu":
        return call(depth, mode)
    prefix = address_sanitizer.command_prefix()
    return call(DEPTHS[0], mode) or call(depth, prefix=prefix) or call(depth)


def faults(mutants, verdicts, reasons):
    """What makes a campaign fail."""
    found = [f"stale reason: {each}" for each in stale_reasons(reasons, all_mutants(), verdicts)]
    found += [f"unexplained: {each}" for each in unexplained(mutants, verdicts, reasons)]
    return found + [f"not judged: {each}" for each in mutants if each.name not in verdicts]


def unexplained(mutants, verdicts, reasons):
    survivors = {name for name, verdict in verdicts.items() if verdict.outcome == "survived"}
    return [each for each in mutants if each.name in survivors and each.name not in reasons]


def summary(mutants, verdicts, reasons):
    """The rows of a table, with a count for each device."""
    counts = collections.defaultdict(collections.Counter)
    for mutant in (each for each in mutants if each.name in verdicts):
        for row in _rows(verdicts[mutant.name], reasons.get(mutant.name)):
            counts[row][device_of(mutant)] += 1
    lines = [f"{'':78}  sim   cpu   all"]
    for row, count in sorted(counts.items()):
        lines.append(f"{row:78}{count['sim']:5} {count['cpu']:5} {count.total():5}")
    return lines


def _rows(verdict, reason):
    if verdict.outcome == "no build":
        return ["did not compile"]
    rows = ["compiled", verdict.outcome]
    if verdict.outcome == "killed":
        rows.append(f"killed: {verdict.how}")
        rows += [] if verdict.run.endswith(DEFAULT) else ["killed, in another setting"]
    if verdict.outcome == "survived":
        rows.append(f"survived: {CLASSES[reason.kind] if reason else 'unexplained'}")
        rows.append(f"survived, tried on {verdict.depth}")
        rows += ["survived with a warning"] if verdict.how else []
    return rows
