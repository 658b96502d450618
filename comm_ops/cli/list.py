"""`comm-ops list`: the operators, and the kernels that each has."""

import argparse
import json
import shutil
import textwrap

from comm_ops.declaration import Operator, list_operators
from comm_ops.errors import EXIT_PASS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", metavar="DIR", help="also list this project's operators")
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(arguments: argparse.Namespace) -> int:
    operators = list_operators(arguments.project)
    if arguments.json:
        print(json.dumps({"schema": 1, "operators": list(map(_record, operators))}, indent=2))
        return EXIT_PASS
    name_width = max(len(operator.name) for operator in operators) + 2
    columns = max(shutil.get_terminal_size((160, 24)).columns, name_width + 45)
    print(f"{'operator':<{name_width}}{'devices':<15}what it computes")
    for operator in operators:
        start = f"{operator.name:<{name_width}}{', '.join(_devices(operator)):<15}"
        lines = textwrap.wrap(operator.summary, columns - len(start))
        print(start + ("\n" + " " * len(start)).join(lines))
    return EXIT_PASS


def _devices(operator: Operator) -> list[str]:
    kernels = {
        "npu": operator.has_ascendc or operator.builtin,
        "sim": operator.runs_on_sim,
        "cpu": operator.has_cpu_kernel,
    }
    return [device for device, present in kernels.items() if present]


def _record(operator: Operator) -> dict[str, object]:
    return {
        "name": operator.name,
        "summary": operator.summary,
        "devices": _devices(operator),
        "dtypes": operator.dtypes,
        "inputs": {tensor.name: tensor.shape for tensor in operator.inputs},
        "attributes": {attribute.name: attribute.default for attribute in operator.attributes},
        "outputs": {tensor.name: tensor.shape for tensor in operator.outputs},
        "after": operator.after,
        "folder": str(operator.directory),
    }
