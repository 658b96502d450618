import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mutations import mutations_of, seeded

from comm_ops.cases.table import read_case_table
from comm_ops.declaration import GROUP, Attribute, Input, Operator, Output, Scalar
from comm_ops.declaration.catalog import find_operator
from comm_ops.errors import UsageError

ALL_GATHER_ADD = find_operator("all_gather_add")
NORMED_MATMUL = Operator(
    name="normed_matmul",
    inputs=(Input("x1", "M, K"), Input("x2", "K, N"), Input("bias", "N", optional=True)),
    attributes=(Attribute("epsilon", 1e-6, between=(0, 1)),),
    scalars=(GROUP, Scalar("comm_turn", 0)),
    outputs=(Output("output", "M, N"),),
    shape="M, K, N",
    sample=(8, 16, 4),
)

TABLE = """op,shape,dtype,data,ranks,note
all_gather_add,240x256,float16,uniform,2,样例
abs,1024,fp32,,,another operator's row
all_gather_add,17x33,bf16,,,尾块
"""
CASES = [
    ((240, 256), "float16", "uniform", 2, "样例"),
    ((17, 33), "bfloat16", "varied", None, "尾块"),
]

KIT_TABLE = """testcase_name,api_name,tensor_view_shapes,tensor_dtypes,input_data_ranges,is_enabled
a,aclnnAllGatherAdd,"((3,8),(12,8),(12,8),(12,8))","('bf16',)","((-1,1),(0,None))",TRUE
b,aclnnAllGatherAdd,"((5,8),(10,8),(10,8),(10,8))","('fp16',)",,False
c,aclnnCat,"(((3,3),(3,2)),(3,5))","('int8',)",,
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "cases.csv"

    def read(content, operator=ALL_GATHER_ADD, **keywords):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_case_table(path, operator, **keywords)

    return read


def summarised(cases):
    return [(case.shape, case.dtype, case.data, case.ranks, case.note) for case in cases]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def kit_table(**cells):
    row = {
        "api_name": "aclnnNormedMatmul",
        "tensor_view_shapes": "((8,16),(16,4),None,(8,4))",
        "tensor_dtypes": "('float16',)",
        **cells,
    }
    return saved([row.keys(), row.values()])


SAME_TABLE = {
    "plain": TABLE,
    "bom": TABLE.encode("utf-8-sig"),
    "gbk": TABLE.replace("0x2", "0×2").encode("gbk"),
    "utf16": TABLE.replace(",", "\t").encode("utf-16"),
    "utf16_without_bom": TABLE.encode("utf-16-be"),
    "crlf": TABLE.replace("\n", "\r\n"),
    "cr": TABLE.replace("\n", "\r"),
    "semicolons": "sep=;\n" + TABLE.replace(",", ";"),
    "title": "Cases for the op; by shape,,,\n,,,\n" + TABLE,
    "empty_rows": TABLE.replace("\n", "\n\n,,,,,\n"),
    "upper_case": TABLE.upper(),
    "padded": TABLE.replace(",", " , "),
    "star": TABLE.replace("0x2", "0*2"),
    "tuple": TABLE.replace("240x256", '"(240, 256)"'),
    "unquoted_tuple": TABLE.replace("240x256", "(240, 256)"),
    "full_width": TABLE.replace("240x256", "（２４０，２５６）"),
    "float_ranks": TABLE.replace(",2,", ",2.0,"),
    "aclnn_name": TABLE.replace("all_gather_add", "aclnnAllGatherAdd"),
    "own_column": TABLE.replace("note\n", "note,owner\n"),
    "joined_twice": TABLE + "# again\n" + TABLE,
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_saved_forms_give_the_same_cases(read, form):
    assert summarised(read(SAME_TABLE[form])) == CASES


def test_western_code_page_is_not_taken_for_gbk(read):
    (case,) = read("op;shape;dtype;note\nall_gather_add;2×3;fp16;décalé\n".encode("cp1252"))
    assert (case.shape, case.note) == ((2, 3), "décalé")


def test_rows_of_one_case_keep_both_notes_and_several_rank_counts_give_several_cases(read):
    cases = read(
        'op,shape,dtype,ranks,note\nAllGatherAdd,2x3,fp16,"2,4",a\nAllGatherAdd,2*3,half,2,b'
    )
    assert [(case.ranks, case.note) for case in cases] == [(2, "a; b"), (4, "a")]


def test_attributes_and_absent_inputs(read):
    table = "op,shape,dtype,attributes,absent\nnormed_matmul,2x3x4,fp16,{'epsilon': 1e-3},bias"
    (case,) = read(table, NORMED_MATMUL)
    assert (case.attributes, case.absent) == ({"epsilon": 1e-3}, ("bias",))


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("17x33", "17y33", "row 4, column shape: '17y33' is not a shape"),
        ("17x33", "17", "row 4, column shape: .* must have 2 dimensions"),
        ("17x33", "", "row 4, column shape: it is empty"),
        ("17x33", '"1,024x33"', "row 4, column shape: the comma"),
        ("bf16", "bf61", "row 4, column dtype: unknown dtype 'bf61'"),
        ("bf16", "int8", "row 4, column dtype: all_gather_add takes"),
        ("uniform", "unifrom", "row 2, column data: .*Did you mean uniform"),
        (",2,", ",2.5,", "row 2, column ranks"),
        (",2,", ",65,", "row 2, column ranks"),
        ("all_gather_add,17", "all_gahter_add,17", "row 4, column op: .*mean all_gather_add"),
        ("all_gather_add,17", ",17", "row 4, column op: it is empty"),
        ("尾块", "a, b", "row 4, column 7: 'b' has no heading"),
        ("样例", '"open', "row 2: a double quote is never closed"),
        ("ranks", "rank", "row 1, column rank: did you mean ranks"),
        ("dtype", "kind", "row 1: the header lacks dtype"),
        ("note", "shape", "the column shape appears twice"),
        ("all_gather_add", "abs", "no case for all_gather_add: it has rows for abs"),
        (TABLE, "", "no header row"),
        (TABLE, "PK\x03\x04", "save the sheet as CSV"),
    ],
)
def test_a_mistake_is_named(read, good, bad, message):
    with pytest.raises(UsageError, match=message):
        read(TABLE.replace(good, bad))


def test_a_length_with_a_thousands_comma_is_not_read_as_two_axes(read):
    with pytest.raises(UsageError, match="row 2, column shape: the comma"):
        read("op;shape;dtype\nabs;16,384;fp16", find_operator("abs"))


def test_kit_table_gives_shape_ranks_and_ranges(read):
    (case,) = read(KIT_TABLE)
    assert summarised([case]) == [((3, 8), "bfloat16", "varied", 4, "a")]
    assert case.ranges == {"a": (-1, 1), "b": (0, 2)}


def test_kit_row_with_attributes_cards_and_an_absent_input(read):
    attributes = "{'epsilon': 0.5, 'group': 'g', 'commTurn': 0}"
    (case,) = read(kit_table(attributes=attributes, device_ids="4,5"), NORMED_MATMUL)
    assert (case.shape, case.ranks, case.absent) == ((8, 16, 4), 2, ("bias",))
    assert case.attributes == {"epsilon": 0.5}
    assert read(kit_table(), NORMED_MATMUL)[0].ranks is None


def test_kit_row_is_only_for_its_chips(read):
    table = kit_table(soc_series="('-Ascend910B',)")
    assert read(table, NORMED_MATMUL, soc="ascend950")
    with pytest.raises(UsageError, match="soc_series turns off"):
        read(table, NORMED_MATMUL, soc="ascend910b")


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("tensor_view_shapes", "((8,16),(15,4),None,(8,4))"),
        ("tensor_view_shapes", "((8,16),(16,4),None,(8,5))"),
        ("tensor_view_shapes", "(None,(16,4),None,(8,4))"),
        ("tensor_dtypes", "('fp16','bf16','fp16','fp16')"),
        ("attributes", "{'epsilon': 2.0}"),
        ("attributes", "{'epsilom': 0.1}"),
        ("attributes", "{'commTurn': 3}"),
        ("input_data_ranges", "((1,-1),)"),
        ("input_data_ranges", "((-1,1,nan),)"),
        ("tensor_view_strides", "((1,8),)"),
        ("tensor_formats", "('FRACTAL_NZ',)"),
        ("is_enabled", "perhaps"),
        ("device_ids", "all"),
        ("api_name", "aclnn NormedMatmul!"),
    ],
)
def test_a_bad_kit_cell_is_named(read, column, cell):
    with pytest.raises(UsageError, match=f"row 2, column {column}: "):
        read(kit_table(**{column: cell}), NORMED_MATMUL)


def test_no_cell_is_run_as_code(read, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for column in ("tensor_view_shapes", "attributes", "manual_tensor_binaries"):
        with pytest.raises(UsageError, match="never run as code"):
            read(kit_table(**{column: code}), NORMED_MATMUL)
    assert not (tmp_path / "ran").exists()


@seeded(60)
@given(
    shape=st.tuples(st.integers(0, 99999), st.integers(0, 99999)),
    note=st.text(st.characters(categories=("L", "N", "P", "S"), max_codepoint=0x9FFF)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    delimiter=st.sampled_from(",;\t"),
    order=st.permutations(range(4)),
)
def test_whatever_csv_writes_is_read_back(read, shape, note, encoding, delimiter, order):
    rows = [("op", "shape", "dtype", "note"), ("all_gather_add", str(shape), "fp16", note)]
    text = saved([[row[i] for i in order] for row in rows], delimiter=delimiter)
    (case,) = read(text.encode(encoding))
    assert (case.shape, case.note) == (shape, note)


@seeded(300)
@given(content=mutations_of(TABLE.encode(), KIT_TABLE.encode(), TABLE.encode("utf-16")))
def test_a_damaged_table_gives_cases_or_one_message(read, content):
    try:
        cases = read(content)
    except UsageError as error:
        assert "cases.csv" in str(error)
    else:
        assert cases and all(len(case.shape) == 2 for case in cases)


LITERALS = st.recursive(
    st.sampled_from([None, True, 0, 1, 2, 4, 8, 16, -1, 2**62, 0.5, 1e308, "", "fp16", "ND", "x"]),
    lambda inner: (
        st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(st.sampled_from(["epsilon", "commTurn", "group", "x"]), inner, max_size=2)
    ),
    max_leaves=10,
)
KIT_COLUMNS = [
    "tensor_view_shapes",
    "tensor_dtypes",
    "attributes",
    "input_data_ranges",
    "device_ids",
    "soc_series",
    "is_enabled",
    "tensor_formats",
    "tensor_view_strides",
    "tensor_view_offsets",
    "manual_tensor_binaries",
]


@seeded(200)
@given(column=st.sampled_from(KIT_COLUMNS), value=LITERALS)
def test_any_literal_in_any_kit_cell_gives_a_case_or_names_the_row(read, column, value):
    try:
        (case,) = read(kit_table(**{column: repr(value)}), NORMED_MATMUL, soc="ascend910b")
    except UsageError as error:
        assert "row 2, column " in str(error) or "turns off" in str(error)
    else:
        assert case.id.startswith("l1_")
