"""Small edits of the shipped kernels, each of which the sanitizer must report at the right line."""

import functools
import json
import re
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
    old: str | re.Pattern  # a text's first occurrence, or all that a pattern matches
    new: str
    rule: str
    culprit: str  # text on the line that the finding must name first
    other_side: str | None = None
    says: str = ""
    shapes: dict | None = None  # if the operator's usual ones would not show it

    def applied_to(self, source):
        if isinstance(self.old, str):
            return source.replace(self.old, self.new, 1)
        return self.old.sub(self.new, source)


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

A_TO_L1, B_TO_L1 = "DataCopy(l1.a.", "DataCopy(l1.b."
A_TO_L0, B_TO_L0, BIAS_TO_TABLE = "LoadData(a2[", "LoadData(b2[", "DataCopy(l0.bias."
FIRST_MMAD, LATER_MMAD = "Mmad(sum, a, b, l0.bias", "Mmad(sum, a, b, product)"
FIXPIPE, SCATTER = "Fixpipe(c_[", "hccl.ReduceScatter<true>("
TURN_BARRIER = "AwaitAllCores();  // the turn"
PIPES = "race-between-pipes"
# With over 48 tiles in a turn, a core uses a slot of L0C again before the barrier.
# With one short step, the rest of a fractal has never been written.
MANY_TILES = {"x1": (4, 20), "x2": (20, 3100), "bias": (3100,), "output": (2, 3100)}


def flags(event):
    return re.compile(rf"(Set|Wait)Flag<HardEvent::{event}>.*")


CUBE_MATMUL = {
    "no MTE2_MTE1": Mutant(flags("MTE2_MTE1"), "", PIPES, A_TO_L0, A_TO_L1, "MTE2_MTE1"),
    "no MTE1_M": Mutant(flags("MTE1_M"), "", PIPES, FIRST_MMAD, A_TO_L0, "MTE1_M"),
    "no M_FIX": Mutant(flags("M_FIX"), "", PIPES, FIXPIPE, LATER_MMAD, "M_FIX"),
    "no MTE1_MTE2": Mutant(flags("MTE1_MTE2"), "", PIPES, A_TO_L1, A_TO_L0, "MTE1_MTE2"),
    "no M_MTE1": Mutant(flags("M_MTE1"), "", PIPES, A_TO_L0, FIRST_MMAD, "M_MTE1"),
    "no FIX_M": Mutant(flags("FIX_M"), "", PIPES, FIRST_MMAD, FIXPIPE, "FIX_M", MANY_TILES),
    "L1 freed before it is read": Mutant(
        re.compile(r"(LoadToL0\(l0, l1, step\);)(\s+)(SetFlag.*)"), r"\3\2\1", PIPES, A_TO_L1
    ),
    "L0 freed before it is read": Mutant(
        re.compile(r"(Accumulate\(l0c, l0, step\);)(\s+)(SetFlag.*)"), r"\3\2\1", PIPES, A_TO_L0
    ),
    "one L0 slot with the flags of two": Mutant(
        "L0Slot& l0 = l0_[steps_ % kSlots];",
        "L0Slot& l0 = l0_[steps_ % kSlots]; l0.a = l0_[0].a;",
        PIPES,
        A_TO_L0,
        FIRST_MMAD,
    ),
    "a flag of the wrong pipe": Mutant(
        re.compile("HardEvent::M_FIX"), "HardEvent::MTE2_FIX", PIPES, FIXPIPE, LATER_MMAD
    ),
    "M_FIX is not set": Mutant(
        "SetFlag<HardEvent::M_FIX>(l0c.full);", "", "unpaired-flag", "WaitFlag<HardEvent::M_FIX>"
    ),
    "MTE1_M is not waited for": Mutant(
        "WaitFlag<HardEvent::MTE1_M>(l0.full);", "", PIPES, FIRST_MMAD, A_TO_L0
    ),
    "flags left set": Mutant("product.End();", "", "unpaired-flag", "SetFlag<HardEvent::FIX_M>"),
    "no barrier after a small Mmad": Mutant(
        "PipeBarrier<PIPE_M>()", "{}", PIPES, LATER_MMAD, FIRST_MMAD, "PIPE_M"
    ),
    "past a buffer in L1": Mutant(
        "Fractals(step.k) * kSide);", "kCubeTile + kSide);", "out-of-bounds", B_TO_L1, says="L1"
    ),
    "past a buffer in L0A": Mutant("a2[i * k *", "a2[(i + 1) * k *", "out-of-bounds", A_TO_L0),
    "past a buffer in L0B": Mutant(
        "ofB.srcStride = k;", "ofB.srcStride = k; ofB.dstGap = 1;", "out-of-bounds", B_TO_L0
    ),
    "past a buffer in L0C": Mutant(
        LATER_MMAD, "Mmad(sum[kFractal], a, b, product)", "out-of-bounds", "sum[kF", says="L0C"
    ),
    "past a buffer in the bias table": Mutant(
        "Get<float>(), l1.bias",
        "Get<float>()[16], l1.bias",
        "out-of-bounds",
        BIAS_TO_TABLE,
        says="the bias table",
    ),
    "more than L0C has": Mutant(
        "sum, kTileElements *", "sum, 2 * kTileElements *", "ub-overflow", ".sum, 2 *", says="L0C"
    ),
    "a fractal misaligned in L0A": Mutant(
        "a2[i * k * kFractal]", "a2[i * k * kSide]", "misaligned", A_TO_L0, says="512"
    ),
    "a fractal misaligned in L1": Mutant(
        "b1[i * kFractal]", "b1[i * kFractal + 8]", "misaligned", B_TO_L0, says="32"
    ),
    "a sum misaligned in L0C": Mutant(
        LATER_MMAD, "Mmad(sum[16], a, b, product)", "misaligned", "sum[16]", says="1024"
    ),
    "a sum that starts from nothing": Mutant(
        "Mmad(sum, a, b, l0.bias.template Get<float>(), product)",
        "Mmad(sum, a, b, product); // first",
        "uninitialized",
        "// first",
    ),
    "no bias in the table": Mutant(BIAS_TO_TABLE, "// ", "uninitialized", FIRST_MMAD),
    "K rounded up": Mutant(
        "product.k = step.k;",
        "product.k = Fractals(step.k) * kSide;",
        "uninitialized",
        B_TO_L0,
        SCATTER,
        shapes=MANY_TILES,
    ),
    "a whole tile read at the edge of x1": Mutant(
        "ToNz(step.m, step.k,", "ToNz(step.m, kCubeTile,", "out-of-bounds", A_TO_L1, says="x1"
    ),
    "Fixpipe past the last row": Mutant(
        "tile.mSize = step.m;", "tile.mSize = Fractals(step.m) * kSide;", "out-of-bounds", FIXPIPE
    ),
    "Fixpipe into the tile of another core": Mutant(
        "step.column], l0c",
        "step.column / 2], l0c",
        "race-between-cores",
        FIXPIPE,
    ),
    "no barrier before the collective": Mutant(
        TURN_BARRIER, "//", "write-in-flight", FIXPIPE, SCATTER
    ),
    "a barrier that does not wait for Fixpipe": Mutant(
        "<0, PIPE_FIX>", "<0, PIPE_MTE2>", "write-in-flight", FIXPIPE, SCATTER
    ),
    "no Wait for the last turn": Mutant(
        "turn < turns;", "turn + 1 < turns;", "hccl-count", SCATTER
    ),
}

MUTANTS = {
    "all_gather_add": ALL_GATHER_ADD,
    "tiled_matmul_all_reduce": MATMUL_ALL_REDUCE,
    "cube_matmul_reduce_scatter": CUBE_MATMUL,
}
# Odd sizes, so that there is a tail. Inputs come first.
SHAPES = {
    "all_gather_add": {"a": (241, 257), "b": (482, 257), "c": (482, 257), "gather_out": (482, 257)},
    "tiled_matmul_all_reduce": {"x1": (600, 40), "x2": (40, 200), "output": (600, 200)},
    # Two turns. A tile takes three steps, so it uses a slot of L1 and of L0 again.
    "cube_matmul_reduce_scatter": {
        "x1": (290, 278),
        "x2": (278, 150),
        "bias": (150,),
        "output": (145, 150),
    },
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
    texts = [source, *(each.applied_to(source) for each in MUTANTS[name].values())]
    assert source not in texts[1:]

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
    provider = find_provider(
        operator, "sim", soc="ascend910b", project=project, kernels_on_first_use=True
    )
    return operator, provider


def findings_of(name, seed, shapes=None):
    operator, provider = mutants_of(name)

    def run(rank):
        random = np.random.default_rng(rank.rank)
        arrays = {
            key: aligned_copy(random.normal(size=shape).astype(np.float16))
            for key, shape in (shapes or SHAPES[name]).items()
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
        findings = findings_of(name, seed, mutant.shapes)
        assert any(
            finding["rule"] == mutant.rule
            and mutant.says in finding["text"]
            and mutant.culprit in text_at(name, finding["places"][0])
            and (not mutant.other_side or mutant.other_side in text_at(name, finding["places"][1]))
            for finding in findings
        ), "\n".join(finding["text"] for finding in findings)


@pytest.mark.parametrize("edit", ["no MTE1_MTE2", "no M_MTE1"])
def test_a_buffer_that_is_refilled_too_early_blames_only_the_missing_flag(edit, monkeypatch):
    monkeypatch.setenv("MUTANT", str(1 + list(CUBE_MATMUL).index(edit)))
    texts = [finding["text"] for finding in findings_of("cube_matmul_reduce_scatter", 0)]
    assert texts and all(f"{edit[3:]} flag orders" in text for text in texts), texts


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
