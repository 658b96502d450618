"""Builds and runs mutants. It edits the tree that it is imported from, which must be a copy."""

import contextlib
import functools
import gc
import importlib
import os
from unittest import mock

from mutation import case_order, quick_builds
from mutation.forked_job import Ending, run_job
from mutation.sources import ROOT, SETTINGS, SIMD, instruction_set_for

from comm_ops.build.compiler import BuildError
from comm_ops.build.operators import device_libraries
from comm_ops.cases.selection import select_cases
from comm_ops.checking import poison
from comm_ops.declaration import find_operator
from comm_ops.declaration.chains import steps_of
from comm_ops.declaration.dtypes import FLOAT_DTYPES, numpy_dtype
from comm_ops.harness import subject
from comm_ops.options import RunOptions

COPY_MARK = "this-is-a-copy"
_IMPORTED_LATE = ("numpy.ma", "comm_ops.build.cpu_operator", "comm_ops.devices.simulator")
_ONE_INSTRUCTION_SET = """#include "target.h"
namespace comm_ops::cpu {
const InstructionSet* find_instruction_set(const char*) { return &k%s; }
}
"""


class OriginalFails(Exception):
    pass


class Rig:
    def __init__(self, cache, devices):
        if not (ROOT / COPY_MARK).exists():
            raise RuntimeError(f"{ROOT} is no copy made for mutants")
        # The process remembers these from the user's cache. All else goes to the rig's own.
        for device in devices:
            device_libraries(device)
        os.environ["COMM_OPS_CACHE"] = str(cache)
        quick_builds.switch_on()
        for name in _IMPORTED_LATE:
            importlib.import_module(name)
        for dtype in map(numpy_dtype, FLOAT_DTYPES):
            # They draw from tables that each rank would otherwise make again.
            poison.beside_input(dtype, 1, 0, 0), poison.beside_output(dtype, 1, 0, 0)
        self._originals_passed, self._binaries = {}, {}

    def run(self, mutants, run, cases):
        """How the job ends with all these edits at once. It fails only if the original passes."""
        files = _chosen_instruction_set(mutants)
        original = run, instruction_set_for(_portable_first(mutants))
        if run.device == "cpu" and original not in self._binaries:
            self._require_pass(original, files, cases_of(run)[0][:1])
        edited = dict(files)
        for mutant in sorted(mutants, key=lambda each: -each.start):
            source = edited.get(mutant.file) or (ROOT / mutant.file).read_bytes()
            edited[mutant.file] = mutant.applied_to(source)
        ending = _run_with(edited, run, cases, self._binaries.get(original))
        if ending.how not in ("passed", "identical", "no build"):
            self._require_pass(original, files, cases[: len(ending.passed) + 1])
        self._require_pass(original, files, [case for case in cases if case.id == ending.warned])
        return ending

    def _require_pass(self, original, files, cases):
        run, passed = original[0], self._originals_passed.setdefault(original, set())
        if untried := [case for case in cases if case.id not in passed]:
            ending = _run_with(files, run, untried)
            if ending.how != "passed" or ending.warning:
                raise OriginalFails(f"with no edit, {run} fails: {ending}")
            passed.update(ending.passed)
            if run.device == "cpu":
                self._binaries[original] = ending.binary


@functools.cache
def cases_of(run):
    """Those of `--level all`, as two lists: a varied few, and the rest."""
    if run.device == "cpu" and "matmul" in run.op:
        importlib.import_module("torch")
    operator, ranks = find_operator(run.op), SETTINGS[run.setting].ranks
    cases = select_cases(operator, _options(run), run.device, ranks)
    gc.freeze()
    return case_order.ordered(cases)


def _options(run):
    asan = SETTINGS[run.setting].asan
    return RunOptions(op=run.op, device=run.device, level="all", timeout=0, asan=asan)


def _run_with(files, run, cases, known_binary=None):
    """It builds here, once, so that no rank has to search the cache."""
    options, steps = _options(run), steps_of(find_operator(run.op))
    with _replaced(files):
        try:
            built = {step.name: subject.find_kernel(step, options, run.device) for step in steps}
        except BuildError as error:
            return Ending("no build", str(error))
        with mock.patch.object(subject, "find_provider", lambda step, *_, **__: built[step.name]):
            return run_job(cases, options, SETTINGS[run.setting], known_binary)


def _portable_first(mutants):
    return min((each.file for each in mutants), key=lambda file: "portable" not in file)


def _chosen_instruction_set(mutants):
    """The others would only take time to compile."""
    chosen = instruction_set_for(_portable_first(mutants))
    others = (path for path in (ROOT / SIMD).glob("*.cpp") if path.stem != chosen)
    files = {f"{SIMD}/{path.name}": b"" for path in others}
    return files | {f"{SIMD}/dispatch.cpp": (_ONE_INSTRUCTION_SET % chosen.title()).encode()}


@contextlib.contextmanager
def _replaced(files):
    originals = {name: (ROOT / name).read_bytes() for name in files}
    try:
        for name, content in files.items():
            (ROOT / name).write_bytes(content)
        yield
    finally:
        for name, content in originals.items():
            (ROOT / name).write_bytes(content)
