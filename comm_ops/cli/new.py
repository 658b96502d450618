"""`comm-ops new`."""

import argparse
import shlex
from pathlib import Path

from comm_ops.declaration.catalog import find_operator, operator_files
from comm_ops.errors import EXIT_PASS, UsageError
from comm_ops.scaffold.adopt import adopted_files
from comm_ops.scaffold.project import add_operator, checked_name, template_files
from comm_ops.scaffold.reuse import soc_for_two_ranks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="the operator's name, such as all_reduce_mul")
    add("--project", metavar="DIR", default=".", help="made if need be (default: this folder)")
    add(
        "--from",
        dest="sources",
        metavar="PATH",
        help="adopt the operator in this folder, which has op_host/ or an aclnn header; or draft "
        "it from msOpGen's JSON file, or from a source that launches its kernel with <<<...>>>",
    )
    add(
        "--include",
        "-I",
        action="append",
        default=[],
        metavar="DIR",
        help="with --from: a folder of headers that it needs; repeatable",
    )


def main(arguments: argparse.Namespace) -> int:
    name = checked_name(arguments.name)
    project = Path(arguments.project).resolve()
    if arguments.sources is not None:
        includes = [Path(folder).resolve() for folder in arguments.include]
        files = adopted_files(name, project, Path(arguments.sources).resolve(), includes)
        advice = "Check op.py and write the golden; until then it cannot pass. Then:"
    elif arguments.include:
        raise UsageError("--include goes with --from")
    else:
        files = template_files(name)
        advice = "It computes the sum over ranks of a, plus b. Check it, then make it yours:"
    hides = name in operator_files()
    add_operator(project, name, files)
    command = f"comm-ops run {name} --project {shlex.quote(arguments.project)}"
    operator = None if f"golden/{name}.py" in files else find_operator(name, project)
    if operator and not operator.based_on:
        advice = "It has no output, so it needs no golden. Check op.py. Then:"
    elif operator:
        advice = f"It has the declaration, golden and cases of {operator.based_on}."
        advice += "".join(f" It runs after {step}, so adopt that too." for step in operator.after)
        advice += " Then:"
        command += f" --soc {soc}" if (soc := soc_for_two_ranks(operator)) else ""
    if hides:
        print(f"With --project, it takes the place of the {name} that comm-ops ships.")
    print(f"Made {name} in {project}:", *(f"  {path}" for path in files), advice, sep="\n")
    print(f"  {command}")
    return EXIT_PASS
