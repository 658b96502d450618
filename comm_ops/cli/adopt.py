"""`comm-ops adopt`."""

import argparse
import collections
import os
import shlex
import textwrap
from pathlib import Path

from comm_ops.errors import EXIT_PASS, EXIT_WRONG, UsageError
from comm_ops.scaffold.discovery import find_operators, select
from comm_ops.scaffold.whole_repository import Adoption


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "repository",
        metavar="REPO",
        help="a checkout, or a folder in one; nothing is written there",
    )
    add("--project", metavar="DIR", default=".", help="made if need be (default: this folder)")
    add(
        "--ops",
        action="append",
        metavar="A,B",
        help="only these operators: names, or folders below REPO",
    )
    add("--list", action="store_true", help="show the operators and their names, and write nothing")
    add("-j", "--jobs", type=int, metavar="N", help="compilers at a time (default: one a core)")


def main(arguments: argparse.Namespace) -> int:
    start, project = Path(arguments.repository).resolve(), Path(arguments.project).resolve()
    if not start.is_dir():
        raise UsageError(f"{arguments.repository} is not a folder")
    jobs = len(os.sched_getaffinity(0)) if arguments.jobs is None else arguments.jobs
    if jobs < 1:
        raise UsageError(f"--jobs must be at least 1, not {jobs}")
    operators = find_operators(start)
    if not operators:
        raise UsageError(
            f"{start} has no operator: no folder in it holds op_kernel/, and op_host/ with an OpDef"
        )
    if arguments.ops:
        words = [word.strip() for each in arguments.ops for word in each.split(",") if word.strip()]
        if not words:
            raise UsageError("--ops names no operator")
        operators = select(operators, words, start)
    width = max(len(each.name) for each in operators) + 2
    if arguments.list:
        for each in operators:
            print(f"{each.name:<{width}}{os.path.relpath(each.folder, start)}")
        return EXIT_PASS

    adoption = Adoption(start, project)
    change = adoption.describe(operators)
    if adoption.description.file.exists():
        print(f"{adoption.description.file}: {change}", flush=True)
    counts: collections.Counter[str] = collections.Counter()
    for outcome in adoption.draft(operators, jobs):
        name, folder = outcome.operator.name, os.path.relpath(outcome.operator.folder, start)
        print(f"{name + '  ':<{width}}{outcome.verdict:<9}{folder}", flush=True)
        if outcome.detail:
            print(textwrap.indent(outcome.detail, "    "), flush=True)
        counts[outcome.verdict] += 1
    print("\n" + ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) + ".")
    if counts["drafted"] or counts["kept"]:
        print("See what builds, then settle each op.py's TODOs and write its golden:")
        print(f"  comm-ops check --project {shlex.quote(arguments.project)}")
    return EXIT_WRONG if counts["failed"] else EXIT_PASS
