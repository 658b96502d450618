import pytest

from comm_ops.abi.binding import bind
from comm_ops.abi.header import parse_prototype
from comm_ops.declaration import find_operator
from comm_ops.errors import UsageError

T = "const aclTensor *"


def names_bound(parameters):
    header = (
        f"aclnnStatus aclnnAllGatherAddGetWorkspaceSize({parameters}, "
        "uint64_t *workspaceSize, aclOpExecutor **executor);"
    )
    prototype = parse_prototype(header, "aclnnAllGatherAdd")
    return " ".join(bind(find_operator("all_gather_add"), prototype).parameter_names)


@pytest.mark.parametrize(
    ("parameters", "names"),
    [
        (
            f"{T}a, {T}b, char *group, int64_t rankSize, {T}cOut, {T}gatherOutOut",
            "a b group rank_size c gather_out",
        ),
        (
            f"{T}a, {T}b, const char *group, int64_t rankSize, int64_t commTurn, "
            "aclTensor *aGathered, aclTensor *c",
            "a b group rank_size commTurn gather_out c",
        ),
        (
            f"{T}a, {T}b, char *group, int64_t rankSize, bool isGatherOut, "
            f"{T}cOut, {T}gatherOutOut",
            "a b group rank_size isGatherOut c gather_out",
        ),
        (f"{T}b, {T}a, char *groupOptional, {T}gather_out, {T}C", "b a group gather_out c"),
    ],
)
def test_parameters_are_matched_by_name(parameters, names):
    assert names_bound(parameters) == names


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        (
            f"{T}x1, {T}x2, {T}bias, const char *group, int64_t gatherIndex, int64_t commTurn, "
            f"int64_t streamMode, {T}output, {T}gatherOut",
            "nothing declared is named x1.*no parameter for a",
        ),
        (f"{T}a, {T}b, char *group, int64_t rankSize, aclTensor *c", "no parameter for gather_out"),
        (f"{T}a, {T}b, int64_t group, {T}c, {T}gatherOut", "group cannot be passed as int64_t"),
        (f"{T}aOut, {T}b, char *group, {T}c, {T}gatherOut", "aOut is an output, but a is an input"),
        (f"{T}a, {T}b, char *group, {T}c, {T}cOut, {T}gatherOut", "nothing declared is named cOut"),
    ],
)
def test_what_cannot_be_matched_is_refused(parameters, complaint):
    with pytest.raises(UsageError, match=complaint):
        names_bound(parameters)


def test_a_sole_output_may_be_called_out():
    header = f"aclnnOpGetWorkspaceSize({T}x1, {T}x2, {T}bias, char *group, {T}out, uint64_t *n, "
    prototype = parse_prototype(header + "aclOpExecutor **executor);", "aclnnOp")
    assert bind(find_operator("matmul_all_reduce"), prototype).parameter_names[-1] == "output"
    with pytest.raises(UsageError, match="nothing declared is named out;"):
        bind(find_operator("all_gather_matmul"), prototype)
