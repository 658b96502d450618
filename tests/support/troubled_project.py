"""A project whose all_gather_add goes wrong at certain shapes, with nothing to compile or import.

The trouble is in its golden, which runs inside each rank as a kernel does.
"""

import shutil

from comm_ops.declaration.catalog import find_operator

FINE, WRONG, CRASHES = "4x8", "3x8", "7x8"
SPOILS, SPOILED = "2x8", "5x8"
"""The second is wrong only on ranks that have run the first."""

_GOLDEN = """
import os
from pathlib import Path

import numpy as np

seen = set()
with open(Path(__file__).with_name("starts"), "a") as starts:
    print(os.getpid(), file=starts)


def golden(a, b, *, rank):
    rows = len(a[0])
    seen.add(rows)
    if rows == 7 and rank == 1:
        os.abort()
    gather_out = np.concatenate(list(a))
    wrong = rows == 3 or (rows == 5 and 2 in seen)
    return gather_out + b[rank] + (100 if wrong and rank == 1 else 0), gather_out
"""


def make_project(root, *shapes):
    """Also writes `root`/cases.csv, with a case of each shape."""
    source, folder = find_operator("all_gather_add").directory, root / "experimental/all_gather_add"
    shutil.copytree(source / "op_cpu", folder / "op_cpu")
    shutil.copy(source / "op.py", folder)
    (root / "golden").mkdir()
    (root / "golden/all_gather_add.py").write_text(_GOLDEN)
    rows = [f"all_gather_add,{shape},fp32,uniform" for shape in shapes]
    (root / "cases.csv").write_text("\n".join(["op,shape,dtype,data", *rows]))
    return root


def ranks_started(root):
    return len(set((root / "golden/starts").read_text().split()))
