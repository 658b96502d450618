"""Small edits of the shipped kernels, each of which the sanitizer must report at the right line."""

import functools
import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from support.sim_bench import aligned_copy, simulating
from support.sim_calls import copy_operators, edited
from support.thread_ranks import describe, on_ranks

from comm_ops.build.cache import generated_folder
from comm_ops.declaration.catalog import bundled_root, find_operator
from comm_ops.devices import AclnnOperator
from comm_ops.devices.communicator import CommunicatorFault
from comm_ops.errors import DeviceError
from comm_ops.packaging.providers import find_provider


@dataclass(frozen=True)
class Mutant:
    old: str
    new: str
    rule: str
    culprit: str  # text on the line that the finding must name first
    other_side: str | None = None


LOAD = "DataCopyPad(gathered, gathered_"
STORE = "DataCopyPad(c_[offset], c, OneBlock(count));"
ADD = "Add(c, gathered, b, count);"
GATHER = "hccl_.template AllGather"
BARRIER = "SyncAll<true>();"

ALL_GATHER_ADD = {
    "no Wait": Mutant("hccl_.Wait(body);", "", "read-before-wait", LOAD, GATHER),
    "no Wait for the tail": Mutant("hccl_.Wait(tail);", "", "read-before-wait", LOAD, GATHER),
    "only core 0 waits": Mutant(
        "hccl_.Wait(body);", "if (GetBlockIdx() == 0) hccl_.Wait(body);", "read-before-wait", LOAD
    ),
    "a Wait too many": Mutant("hccl_.Wait(tail);", "hccl_.Wait(body); // !", "hccl-count", "// !"),
    "no Commit": Mutant("AllGather<true>", "AllGather<false>", "hccl-count", "hccl_.Wait(body)"),
    "no SyncAll": Mutant(BARRIER, "", "early-finalize", "hccl_.Finalize()", "hccl_.Wait(tail)"),
    "a core skips SyncAll": Mutant(
        BARRIER, f"if (GetBlockIdx() != 5) {BARRIER}", "barrier-skipped", BARRIER
    ),
    "a plain load past the buffer": Mutant(
        ADD,
        f"{ADD} c.SetValue(0, 1.0f * ((__ubuf__ T*)b.GetPhyAddr())[-2]);",
        "out-of-bounds",
        "GetPhyAddr",
    ),
    "a load of unwritten UB by its address": Mutant(
        ADD, f"{ADD} c.SetValue(0, *(__ubuf__ float*)196604);", "uninitialized", "196604"
    ),
    "no Finalize": Mutant("hccl_.Finalize();", "", "hccl-usage", "hccl_.InitV2"),
    "no SetCcTilingV2": Mutant("hccl_.SetCcTilingV2", "(void)", "hccl-usage", GATHER),
    "stride off by one": Mutant(
        "tiling_.rankElements, turns", "tiling_.rankElements + 1, turns", "out-of-bounds", GATHER
    ),
    "result over the receive buffer": Mutant(
        "DataCopyPad(c_[offset]", "DataCopyPad(gathered_[offset + 1]", "write-in-flight", "+ 1], c"
    ),
    "load off by one": Mutant("b_[offset]", "b_[offset - 1]", "out-of-bounds", "b_[offset - 1]"),
    "store off by one": Mutant("c_[offset]", "c_[offset + 1]", "padding-store", "c_[offset + 1]"),
    "store off by a block": Mutant(
        "c_[offset]", "c_[offset + 16]", "out-of-bounds", "c_[offset + 16]"
    ),
    "stores overlap": Mutant("c_[offset]", "c_[offset / 2]", "race-between-cores", "c_[offset"),
    "no multiple of 32 bytes": Mutant(
        STORE, "DataCopy(c_[offset], c, count);", "partial-block", "DataCopy(c_"
    ),
    "misaligned operand": Mutant(ADD, "Add(c, gathered, b[1], count - 1);", "misaligned", "b[1]"),
    "count beyond the tile": Mutant(
        ADD, "Add(c, gathered, b, count + 16);", "out-of-bounds", "count + 16", "InitBuffer("
    ),
    "UB overflow": Mutant(
        "cQueue_, kAllGatherAddBuffers,", "cQueue_, 200,", "ub-overflow", "InitBuffer(cQueue_"
    ),
    "no load": Mutant("DataCopyPad(b, b_", "// ", "uninitialized", ADD),
    "short load": Mutant(
        "b_[offset], OneBlock(count)",
        "b_[offset], OneBlock(count / 2)",
        "uninitialized",
        ADD,
        STORE,
    ),
    "no Add": Mutant(ADD, "", "uninitialized", STORE),
    "no FreeTensor": Mutant("bQueue_.FreeTensor(b);", "", "leak", "bQueue_.AllocTensor"),
    "no EnQue": Mutant("cQueue_.EnQue(c);", "", "queue-misuse", "cQueue_.DeQue"),
    "freed to another queue": Mutant(
        "bQueue_.FreeTensor(b)", "cQueue_.FreeTensor(b)", "queue-misuse", "FreeTensor(b)"
    ),
    "freed before its store": Mutant(
        STORE, f"cQueue_.FreeTensor(c); {STORE}", "use-after-free", STORE
    ),
    "result in an input queue": Mutant(
        "TPosition::VECOUT", "TPosition::VECIN", "race-between-pipes", STORE, ADD
    ),
    "WaitFlag alone": Mutant(
        STORE, f"WaitFlag<HardEvent::V_MTE3>(0); {STORE}", "unpaired-flag", "WaitFlag"
    ),
}

COMMIT = "hccl.Commit(isTail ? tail : body);"
MULTIPLY = "matmul_.IterateAll("
MATMUL_ALL_REDUCE = {
    "sent before all cores stored": Mutant(
        "SyncCubeCores();", "", "write-in-flight", MULTIPLY, "hccl.AllReduce("
    ),
    "flag on the wrong pipe": Mutant(
        "SyncCubeCores();",
        "CrossCoreSetFlag<0, PIPE_MTE2>(8); CrossCoreWaitFlag(8);",
        "write-in-flight",
        MULTIPLY,
    ),
    "a Commit too many": Mutant(COMMIT, COMMIT + COMMIT, "hccl-count", COMMIT),
}

MUTANTS = {"all_gather_add": ALL_GATHER_ADD, "tiled_matmul_all_reduce": MATMUL_ALL_REDUCE}
# Odd sizes, so that there is a tail. Inputs come first.
SHAPES = {
    "all_gather_add": {"a": (241, 257), "b": (482, 257), "c": (482, 257), "gather_out": (482, 257)},
    "tiled_matmul_all_reduce": {"x1": (600, 40), "x2": (40, 200), "output": (600, 200)},
}


def project_of_all_mutants(name):
    """One operator that runs the edited kernel which $MUTANT numbers, so that one build serves all.

    Number 0 is the kernel as shipped. Each is an unchanged copy but for its edit, in its own file.
    """
    experimental = bundled_root() / "experimental"
    folders = (experimental / "mc2" / name, experimental / "mc2" / "tiled_matmul_common")
    files = {
        str(path.relative_to(bundled_root())): path.read_text()
        for folder in folders
        for path in folder.rglob("*")
        if path.suffix in (".py", ".cpp", ".h")
    }
    kernel = f"experimental/mc2/{name}/op_kernel/{name}.cpp"
    source = files[kernel]
    assert all(mutant.old in source for mutant in MUTANTS[name].values())
    texts = [source, *(source.replace(each.old, each.new, 1) for each in MUTANTS[name].values())]

    parameters = [f"p{i}" for i in range(6)]
    lines = ["#include <cstdlib>"]
    lines += [line for line in source.splitlines() if line.startswith("#include")]
    calls = []
    for number, text in enumerate(texts):
        files[kernel.replace(f"{name}.cpp", f"mutant_{number}.h")] = text
        lines += [f"#define {name} mutant_{number}", f"namespace edit_{number} {{"]
        lines += [f'#include "mutant_{number}.h"', "}", f"#undef {name}"]
        calls += [
            f"  if (mutant == {number}) edit_{number}::mutant_{number}({', '.join(parameters)});"
        ]
    signature = ", ".join(f"GM_ADDR {parameter}" for parameter in parameters)
    lines += [f'extern "C" __global__ __aicore__ void {name}({signature}) {{']
    lines += ['  const int mutant = std::atoi(std::getenv("MUTANT"));', *calls, "}"]
    return generated_folder(files | {kernel: "\n".join(lines) + "\n"})


@functools.cache
def mutants_of(name):
    project = project_of_all_mutants(name)
    operator = find_operator(name, project)
    return operator, find_provider(operator, "sim", soc="ascend910b", project=project)


def findings_of(name, seed):
    operator, provider = mutants_of(name)

    def run(rank):
        random = np.random.default_rng(rank.rank)
        arrays = {
            key: aligned_copy(random.normal(size=shape).astype(np.float16))
            for key, shape in SHAPES[name].items()
        }
        values = {each.name: None for each in operator.inputs}
        values |= {key: describe(array) for key, array in arrays.items()}
        staged = AclnnOperator(rank.device, operator, provider).stage_one(values, rank.communicator)
        workspace = aligned_copy(np.empty(staged.workspace_size, np.uint8))
        try:
            staged.launch(workspace.ctypes.data)
            rank.device.synchronize()
        except (DeviceError, CommunicatorFault) as error:
            return error.code
        return 0

    with simulating(seed=seed) as findings:
        codes = on_ranks(2, run)
    assert all(codes) == any(finding["severity"] == "fatal" for finding in findings)
    return findings


def text_at(name, place):
    # Files in the build cache are compiled under relative names.
    file = mutants_of(name)[0].directory.parent / place["file"].split("/mc2/", 1)[1]
    return file.read_text().splitlines()[place["line"] - 1]


@pytest.mark.parametrize("name", MUTANTS)
def test_the_kernel_as_shipped_is_clean(name, monkeypatch):
    monkeypatch.setenv("MUTANT", "0")
    for seed in range(3):
        assert findings_of(name, seed) == []


@pytest.mark.parametrize(
    ("name", "edit"), [(name, edit) for name in MUTANTS for edit in MUTANTS[name]]
)
def test_an_edit_is_reported_at_its_line_under_any_schedule(name, edit, monkeypatch):
    mutant = MUTANTS[name][edit]
    monkeypatch.setenv("MUTANT", str(1 + list(MUTANTS[name]).index(edit)))
    for seed in range(2):
        findings = findings_of(name, seed)
        assert any(
            finding["rule"] == mutant.rule
            and mutant.culprit in text_at(name, finding["places"][0])
            and (not mutant.other_side or mutant.other_side in text_at(name, finding["places"][1]))
            for finding in findings
        ), "\n".join(finding["text"] for finding in findings)


def test_a_pointer_and_a_call_give_their_file_one_name(monkeypatch):
    monkeypatch.setenv(
        "MUTANT", str(1 + list(ALL_GATHER_ADD).index("a plain load past the buffer"))
    )
    pointer, call = findings_of("all_gather_add", 0)[0]["places"]
    assert (pointer["action"], pointer["file"]) == ("a plain pointer", call["file"])


@pytest.mark.multidevice
def test_a_finding_fails_a_run_whose_numbers_are_right(tmp_path):
    copy_operators(tmp_path, "mc2/all_gather_add")
    kernel = tmp_path / "experimental/mc2/all_gather_add/op_kernel/all_gather_add.cpp"
    command = [sys.executable, "-m", "comm_ops", "run", "all_gather_add", "--launcher", "mpi"]
    command += ["--project", tmp_path, "--report", tmp_path / "report.json"]

    def run(*options):
        return subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)

    with edited(kernel, "TPosition::VECOUT", "TPosition::VECIN"):
        sanitized = run()
        report = json.loads((tmp_path / "report.json").read_text())
        plain = run("--no-sanitize")
        lines = kernel.read_text().splitlines()
    assert (sanitized.returncode, report["verdict"], plain.returncode) == (1, "fail", 0)
    for side in (ADD, STORE):
        (number,) = (n for n, line in enumerate(lines, 1) if side in line)
        assert f"all_gather_add.cpp:{number}" in sanitized.stdout
