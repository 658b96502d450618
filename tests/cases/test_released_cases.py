"""Bundles hold no tensors, so a released case must keep its id, its record and its data."""

import json
import math
import zlib

import pytest

from comm_ops.cases.calls import calls_of
from comm_ops.cases.inputs import make_input
from comm_ops.cases.selection import select_cases
from comm_ops.declaration import find_operator
from comm_ops.options import RunOptions

# By operator: the number of cases on 3 ranks, and checksums of their records and their inputs.
RELEASED = {
    "abs": (208, 2111760451, 1212767995),
    "add_all_reduce": (232, 1947670060, 1425312682),
    "all_gather_add": (274, 3041803286, 1985012941),
    "all_gather_matmul": (390, 1552252696, 1645516938),
    "allto_all_matmul": (392, 1059286923, 913011299),
    "matmul_all_reduce": (391, 2644483170, 1240167181),
    "matmul_all_reduce_add_rms_norm": (426, 2785315708, 1958034615),
    "matmul_allto_all": (360, 886996473, 375211559),
    "matmul_reduce_scatter": (373, 1934602200, 3713680996),
    "reduce_scatter_add": (229, 3099535982, 154010947),
    "tiled_all_gather_matmul": (420, 666743736, 4126035872),
    "tiled_matmul_all_reduce": (415, 2449948977, 3849239027),
}


def is_later(case):
    return case.data_version > 2 or "_ranks" in (case.invalid or "")


def checksums(name):
    operator = find_operator(name)
    cases = select_cases(operator, RunOptions(op=name, level="all"), "cpu", 3)
    cases = [case for case in cases if not is_later(case)]
    records = json.dumps([[case.id, case.to_json()] for case in cases])
    data = 0
    for case in [case for case in cases if math.prod(case.shape) < 200_000][::5]:
        members = case.groups(3)[0]
        call = calls_of(operator, case, members)[-1]
        for tensor in call.inputs:
            data = zlib.crc32(make_input(call, tensor, len(members) - 1).tobytes(), data)
    return len(cases), zlib.crc32(records.encode()), data


@pytest.mark.parametrize("name", RELEASED)
def test_released_cases_keep_their_ids_records_and_data(name):
    assert checksums(name) == RELEASED[name]
