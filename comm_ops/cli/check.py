"""`comm-ops check`: builds operators for the simulator, and lists what each misses."""

import argparse
import collections
import dataclasses
import json
import os
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from comm_ops.build.cache import CacheError
from comm_ops.build.sim_check import CheckResult, check_operator
from comm_ops.build.sim_gaps import Gap
from comm_ops.build.sim_library import simulator_library
from comm_ops.declaration.catalog import find_operator, operator_files, project_operator_files
from comm_ops.declaration.socs import canonical_soc
from comm_ops.errors import EXIT_PASS, EXIT_WRONG, UsageError, unknown_name
from comm_ops.files import require_writable, write_atomically

REPORT_SCHEMA = 1
_MOST_OTHER_ERRORS = 5
_MOST_SHARED_GAPS = 10
_LONGEST_ERROR = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("operators", nargs="*", metavar="OP", help="by default, all those of the project")
    add("--project", metavar="DIR", help="a root holding experimental/")
    add("--soc", help="by default, the first that each operator has, starting with ascend910b")
    add("--declared", action="store_true", help="only the dtypes that op.py allows")
    add("--report", metavar="F.json", help="write the rows as JSON")
    add("--verbose", action="store_true", help="give every error, each with its file and line")
    add("-j", "--jobs", type=int, metavar="N", help="compilers at a time (default: one a core)")


def parse_arguments(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    return parser.parse_intermixed_args(words)


def main(arguments: argparse.Namespace) -> int:
    names = _names(arguments.operators, arguments.project)
    soc = None if arguments.soc is None else canonical_soc(arguments.soc)
    if soc == "cpu":
        raise UsageError("--soc cpu: check builds for the simulator, so give an Ascend SoC")
    jobs = len(os.sched_getaffinity(0)) if arguments.jobs is None else arguments.jobs
    if jobs < 1:
        raise UsageError(f"--jobs must be at least 1, not {jobs}")
    if arguments.report:
        require_writable(arguments.report, "--report")
    # A compiler that is missing or broken is no fault of any operator.
    simulator_library()
    at_once = min(jobs, len(names))

    def check(name: str) -> CheckResult:
        return _checked(name, arguments, soc, jobs // at_once)

    width = max(map(len, [*names, "operator"])) + 2
    print(f"{'operator':<{width}}{'result':<9}{'soc':<14}{'dtypes':>6}{'keys':>6}", flush=True)
    results = []
    pool = ThreadPoolExecutor(at_once)
    try:
        for result in pool.map(check, names):
            print("\n".join(_row(result, width, arguments.verbose)), flush=True)
            results.append(result)
    finally:
        pool.shutdown(cancel_futures=True)
    print("\n".join(_summary(results)))
    if arguments.report:
        report = {"schema": REPORT_SCHEMA, "operators": list(map(_record, results))}
        write_atomically(arguments.report, json.dumps(report, indent=2) + "\n")
    verdicts = {result.verdict for result in results}
    if verdicts == {"skipped"}:
        raise UsageError(f"nothing was built: {results[0].name}: {results[0].skipped}")
    return EXIT_WRONG if "fails" in verdicts else EXIT_PASS


def _checked(name: str, arguments: argparse.Namespace, soc: str | None, jobs: int) -> CheckResult:
    failed = CheckResult(name)
    try:
        operator = find_operator(name, arguments.project)
        return check_operator(operator, soc, declared_only=arguments.declared, jobs=jobs)
    except CacheError:
        raise
    except UsageError as error:
        failed.add_error("declaration", str(error))
    except Exception:
        # Not even a fault of our own may cost the other operators their rows.
        failed.add_error("comm-ops", traceback.format_exc(limit=-3).rstrip())
    return failed


def _names(given: Sequence[str], project: str | None) -> list[str]:
    known = operator_files(project)
    names = list(dict.fromkeys(name for word in given for name in word.split(",") if name))
    for name in names:
        if name not in known:
            raise UsageError(unknown_name("operator", name, known))
    names = names or sorted(known if project is None else project_operator_files(project))
    if not names:
        raise UsageError(f"--project {project} has no operator: add some with comm-ops adopt")
    return names


def _row(result: CheckResult, width: int, verbose: bool) -> Iterator[str]:
    counts = "".join(f"{count or '-':>6}" for count in (result.combinations, result.keys))
    yield f"{result.name:<{width}}{result.verdict:<9}{result.soc or '-':<14}{counts}"
    for part, gaps in result.gaps.items():
        for kind, missing in (("headers", gaps.headers), ("names", gaps.names)):
            if verbose:
                yield from (f"    {part} misses {gap.what}, at {gap.place}" for gap in missing)
            elif missing:
                yield f"    {part} misses {kind}: {', '.join(gap.what for gap in missing)}"
        yield from (f"    {remedy}" for remedy in gaps.how_to_install())
        shown = gaps.others if verbose else gaps.others[:_MOST_OTHER_ERRORS]
        yield from (f"    {part}: {_error(gap, verbose)}" for gap in shown)
        if more := len(gaps.others) - len(shown):
            yield f"    {part}: {more} more errors, which --verbose lists"
    yield from (f"    note: {note}" for note in (result.skipped, *result.notes) if note)


def _error(gap: Gap, verbose: bool) -> str:
    if not gap.file:
        return gap.what.replace("\n", "\n    ")
    if verbose:
        return f"{gap.place}: {gap.what}"
    ending = "..." * (len(gap.what) > _LONGEST_ERROR)
    return f"{Path(gap.file).name}:{gap.line}: {gap.what[:_LONGEST_ERROR]}{ending}"


def _summary(results: Sequence[CheckResult]) -> Iterator[str]:
    verdicts = collections.Counter(result.verdict for result in results)
    skipped = f", and {verdicts['skipped']} skipped" if verdicts["skipped"] else ""
    yield f"\n{verdicts['builds']} of {verdicts['builds'] + verdicts['fails']} build{skipped}."
    needed_by = collections.Counter(
        what
        for result in results
        for what in sorted(
            {g.what for each in result.gaps.values() for g in each.headers + each.names}
        )
    )
    shared = [f"{what} ({n})" for what, n in needed_by.most_common(_MOST_SHARED_GAPS) if n > 1]
    if shared:
        yield f"Missed by the most operators: {', '.join(shared)}"
    if needed_by:
        yield "What the simulator has, and how to supply the rest: docs/repositories.md"


def _record(result: CheckResult) -> dict[str, object]:
    problems = [
        {"part": part, "kind": kind, **dataclasses.asdict(gap)}
        for part, gaps in result.gaps.items()
        for kind, each in (("header", gaps.headers), ("name", gaps.names), ("error", gaps.others))
        for gap in each
    ]
    return {
        "op": result.name,
        "verdict": result.verdict,
        "soc": result.soc or None,
        "dtype_combinations": result.combinations,
        "tiling_keys": result.keys,
        "problems": problems,
        "notes": [note for note in (result.skipped, *result.notes) if note],
    }
