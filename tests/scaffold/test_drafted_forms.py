"""What `new --from` drafts for calls with groups, rows, lists and in-place tensors."""

import pytest
from support.sim_calls import PROJECT

from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_operator import build_sim_operator
from comm_ops.cli.main import main
from comm_ops.declaration import FromCommunicator, find_operator
from comm_ops.scaffold.draft import Draft
from comm_ops.scaffold.dtypes import draft_dtypes
from comm_ops.scaffold.parameters import DraftParameter


def drafted(project, name, sources):
    assert main(["new", name, f"--project={project}", f"--from={sources}"]) == 0
    return find_operator(name, project)


def from_header(project, parameters):
    (project / "theirs").mkdir()
    (project / "theirs/aclnn_theirs.h").write_text(
        f"aclnnStatus aclnnTheirsGetWorkspaceSize({parameters}, uint64_t* n, aclOpExecutor** e);"
    )
    return drafted(project, "theirs", project / "theirs")


@pytest.mark.parametrize("name", ["survey", "weigh", "bare"])
def test_a_draft_agrees_with_its_opdef(tmp_path, name):
    ours = find_operator(name, PROJECT)
    draft = drafted(tmp_path, name, ours.source_dir)
    assert draft.groups[:1] == ours.groups[:1] and len(draft.groups) == len(ours.groups)
    assert [(s.name, s.value) for s in draft.scalars] == [(s.name, s.value) for s in ours.scalars]
    assert [each.kind for each in draft.attributes] == [each.kind for each in ours.attributes]
    assert [each.overwrites for each in draft.outputs] == [e.overwrites for e in ours.outputs]
    assert (tmp_path / f"golden/{name}.py").exists() == bool(ours.outputs)
    assert build_sim_operator(draft, BuildSettings("sim")).library.exists()


def test_each_size_and_rank_number_goes_with_its_group(tmp_path):
    operator = from_header(
        tmp_path,
        "aclTensor* xRef, const char* groupEp, int64_t epWorldSize, int64_t epRankId, "
        "const char* groupTp, int64_t tpWorldSize, int64_t tpRankId, int64_t localRankId, "
        "const aclFloatArray* scales",
    )
    facts = (FromCommunicator.NAME, FromCommunicator.SIZE, FromCommunicator.RANK)
    expected = [(fact, group) for group in (None, "TP") for fact in facts]
    assert [(each.value, each.group) for each in operator.scalars] == expected
    assert operator.per_rank == ("local_rank_id",)
    assert [each.kind for each in operator.attributes] == ["int", "listFloat"]
    assert [each.overwrites for each in operator.outputs] == ["x_ref"]


def test_a_rank_count_with_no_group_is_an_attribute(tmp_path):
    operator = from_header(tmp_path, "const aclTensorList* xs, int64_t worldSize")
    assert [each.name for each in operator.attributes] == ["world_size"]
    assert operator.inputs[0].count and not operator.outputs


def test_rows_are_drafted_only_for_a_second_free_dtype():
    def dtypes(*y):
        x = DraftParameter("x", "input", dtypes=("float16", "float16", "DT_COMPLEX64"))
        ids = DraftParameter("ids", "input", dtypes=("int32",) * 3)
        draft = Draft("Theirs", [x, ids, DraftParameter("y", "output", dtypes=y)])
        return draft_dtypes(draft, with_rows=True)

    assert dtypes("float16", "int8", "int8").rows == [
        {"x": "float16"},
        {"x": "float16", "y": "int8"},
    ]
    plain = dtypes("float16", "float16", "int8")
    assert (plain.of_call, plain.fixed, plain.rows) == (("float16",), {"ids": "int32"}, [])
