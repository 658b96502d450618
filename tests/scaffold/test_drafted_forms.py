"""What `new --from` drafts for calls with groups, rows, lists and in-place tensors."""

import random

import pytest
from support.sim_calls import PROJECT

from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_agreement import require_agreement
from comm_ops.build.sim_opdef import GE_TYPES, AttributeDef, OpDef, SocConfig, TensorDef
from comm_ops.build.sim_operator import build_sim_operator
from comm_ops.cli.main import main
from comm_ops.declaration import FromCommunicator, find_operator
from comm_ops.errors import UsageError
from comm_ops.scaffold.draft import Draft, read_draft
from comm_ops.scaffold.draft_files import files_of_draft
from comm_ops.scaffold.dtypes import draft_dtypes
from comm_ops.scaffold.parameters import DraftParameter
from comm_ops.scaffold.reuse import variant_declaration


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


def test_each_row_names_a_first_input_that_the_opdef_does_not_know():
    x = DraftParameter("x", "input", dtypes=("float16", "float16"))
    y = DraftParameter("y", "output", dtypes=("float16", "int8"))
    draft = Draft("Theirs", [DraftParameter("renamed", "input"), x, y])
    assert [row["renamed"] for row in draft_dtypes(draft, with_rows=True).rows] == ["float16"] * 2


@pytest.mark.parametrize(
    ("tensors", "matched"),
    [
        ("const aclTensor* x, const aclTensorList* weight, const aclTensor* mask", True),
        ("const aclTensor* x, const aclTensor* weight, const aclTensor* mask", False),
        ("const aclTensor* x, const aclTensorList* weight", False),
        ("const aclTensor* m, const aclTensorList* weight, const aclTensor* x", False),
    ],
)
def test_tensors_that_op_api_only_renames_keep_their_dtypes(tmp_path, tensors, matched):
    a, w, m, y = (
        TensorDef(name, name == "m", (dtype,), ("ND",), "", name == "w")
        for name, dtype in zip("awmy", ("DT_FLOAT", "DT_INT8", "DT_BOOL", "DT_FLOAT"), strict=True)
    )
    opdef = OpDef("Theirs", (), (), True, (SocConfig("ascend910b", (a, w, m), (y,), "", ""),))
    (tmp_path / "a.h").write_text(
        f"aclnnStatus aclnnTheirsGetWorkspaceSize({tensors}, const aclTensor* out, uint64_t* n, "
        "aclOpExecutor** e);"
    )
    inputs = read_draft(opdef, tmp_path / "a.h").of_role("input")
    found = [(each.name, *each.dtypes, each.optional) for each in inputs]
    if matched:
        assert found == [("x", "float32", False), ("weight", "int8", False), ("mask", "bool", True)]
    else:
        assert ("weight", False) in found


def test_a_shipped_declaration_is_narrowed_to_the_dtypes_of_the_opdef():
    x, y = (TensorDef(name, False, ("DT_BF16",), ("ND",), "", False) for name in ("gmm_x", "gmm_y"))
    opdef = OpDef("Theirs", (), (), True, (SocConfig("ascend910_93", (x,), (y,), "", ""),))
    shipped, names = find_operator("allto_allv_grouped_mat_mul"), {}
    exec(variant_declaration(shipped, read_draft(opdef, None), {"name": "theirs"}), names)
    assert "float32" in shipped.dtypes
    assert names["OPERATOR"].dtypes == ("bfloat16",)


def random_opdef(rng):
    """With the names, dtypes and kinds of parameter that have tripped drafts up."""
    names = ["x", "self", "out", "group", "lambda", "rank", "weightScale", "N", "soc", "in", "y2"]
    names = iter(rng.sample(names, len(names)))
    rows = rng.randint(1, 4)

    def tensor(passed_as="tensor"):
        choices = rng.sample([*GE_TYPES], rng.choice([1, 1, 3]))
        types = tuple(rng.choice(choices) for _ in range(rows))
        kind = rng.choice(["required"] * 3 + ["optional", "list"] * (passed_as == "tensor"))
        form = (kind == "optional", types, ("ND",) * rows, "", kind == "list", passed_as)
        return TensorDef(next(names), *form)

    inputs = [tensor(rng.choice(["tensor"] * 3 + ["scalar"])) for _ in range(rng.randint(0, 4))]
    outputs = [tensor() for _ in range(rng.randint(0, 2))]
    outputs += [each for each in inputs if each.passed_as == "tensor" and rng.random() < 0.2]
    defaults = {"int": 1, "float": float("inf"), "str": "", "listInt": [], "listFloat": []}
    kinds = rng.sample([*defaults.items()], rng.randint(0, 3))
    attributes = [AttributeDef(next(names), kind, True, default) for kind, default in kinds]
    config = SocConfig("ascend910b", tuple(inputs), tuple(outputs), "", "")
    return OpDef("Random", tuple(attributes), (), True, (config,))


def test_the_draft_of_any_opdef_loads_and_agrees_with_it():
    for seed in range(1000):
        opdef, made = random_opdef(random.Random(seed)), {}
        draft = read_draft(opdef)
        if opdef.configs[0].tensors and not draft.rows:
            with pytest.raises(UsageError, match=r"op\.py cannot declare: \w"):
                files_of_draft("random", draft, {}, "")
            continue
        files = files_of_draft("random", draft, {}, "")
        exec(files["experimental/math/random/op.py"], made)
        exec(files.get("golden/random.py", ""), {})
        require_agreement(made["OPERATOR"], opdef, opdef.configs[0], has_op_api=False)
