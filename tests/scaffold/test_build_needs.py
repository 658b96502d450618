"""Adopting and building an operator that depends on the rest of its repository."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.sim_calls import edited, simulated

from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_operator import build_sim_operator
from comm_ops.build.source_hash import source_hash
from comm_ops.cli.main import main
from comm_ops.declaration import find_operator
from comm_ops.errors import CallRefused, UsageError


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("theirs") / "check out"
    shutil.copytree(Path(__file__).with_name("checkout"), folder)
    (folder / "build.sh").touch()
    return folder


def adopt(checkout, project):
    assert main(["new", "scaled", f"--project={project}", f"--from={checkout}/math/scaled"]) == 0
    return find_operator("scaled", project)


@pytest.fixture(scope="module")
def scaled(checkout, tmp_path_factory):
    return adopt(checkout, tmp_path_factory.mktemp("mine"))


def result_of(operator, shape=(1,)):
    y = np.zeros(1, np.float32)
    with simulated(operator) as call:
        call(x=np.full(shape, 3, np.float32), y=y)
    assert call.findings == []
    return y[0]


def test_adoption_finds_what_the_operator_needs_and_no_more(checkout, scaled):
    def inside(paths):
        return [str(Path(path).relative_to(checkout)) for path in paths]

    assert inside(scaled.shared_sources) == ["common/src/offset.cpp", "common/src/unit.cpp"]
    assert inside(scaled.include_dirs) == ["common/inc", "common/more"]
    assert inside(scaled.include_first) == ["math/sibling/op_kernel/affine.h"]
    assert result_of(scaled) == 2 * 3 + 700


def test_macros_reach_host_and_kernel(scaled):
    assert result_of(dataclasses.replace(scaled, macros=("FACTOR=5",))) == 5 * 3 + 5 * 700


@pytest.mark.parametrize(
    ("shape", "words"), [((1, 1), "Scaled takes a vector"), ((2,), "[2] is too long")]
)
def test_a_reported_error_reaches_the_caller_once(scaled, shape, words):
    with pytest.raises(CallRefused) as refusal:
        result_of(scaled, shape)
    assert str(refusal.value).count(f"{words} (scaled_tiling.cpp:") == 1


def test_an_edit_to_a_shared_file_takes_effect_and_changes_the_hash(checkout, scaled):
    hashes = [source_hash(scaled, "sim")]
    with edited(checkout / "common/src/offset.cpp", "7 *", "8 *"):
        hashes.append(source_hash(scaled, "sim"))
        assert result_of(scaled) == 2 * 3 + 800
    with edited(checkout / "math/sibling/op_kernel/affine.h", "float offset", "double offset"):
        hashes.append(source_hash(scaled, "sim"))
    hashes.append(source_hash(dataclasses.replace(scaled, macros=("A",)), "sim"))
    assert len(set(hashes)) == 4


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"shared_sources": ()}, "shared::Offset is unknown.*shared_sources in op.py"),
        ({"shared_sources": ("gone.cpp",)}, "shared_sources has no file or folder .*gone.cpp"),
        ({"include_first": ("gone.h",)}, "include_first has no file .*gone.h"),
        ({"include_first": ()}, "apply.h:4:.*'Affine' does not name a type"),
    ],
)
def test_a_missing_need_is_named(scaled, changes, words):
    with pytest.raises(UsageError, match=words):
        build_sim_operator(dataclasses.replace(scaled, **changes), BuildSettings("sim"))


def test_a_symbol_that_nothing_defines_is_noted_in_the_draft(checkout, tmp_path):
    with edited(checkout / "common/src/unit.cpp", "shared::Unit", "Other"):
        draft = (adopt(checkout, tmp_path).directory / "op.py").read_text()
    assert "needs shared::Unit, but no file in the checkout" in draft.replace("\n# ", " ")


def test_an_inference_file_is_built_if_the_opdef_uses_it(checkout, scaled):
    host = checkout / "math/scaled/op_host"
    function = "namespace ge {\ngraphStatus SameShape(gert::InferShapeContext*)"
    defined = f'#include "register/op_impl_registry.h"\n{function} {{ return 0; }} }}'
    with (
        edited(host / "scaled_infershape.cpp", '#include "graph/not_in_the_simulator.h"', defined),
        edited(host / "scaled_def.cpp", "namespace ops", f"{function}; }} namespace ops"),
        edited(host / "scaled_def.cpp", "AICore()", "SetInferShape(ge::SameShape).AICore()"),
    ):
        assert result_of(scaled) == 2 * 3 + 700
