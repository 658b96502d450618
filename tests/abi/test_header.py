import contextlib
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comm_ops.abi.header import CParameter, parse_prototype, read_prototype
from comm_ops.errors import UsageError

HEADER = """#ifndef ACLNN_OP_H
#define OLD aclnnOpGetWorkspaceSize(int stale, \\
    uint64_t *size, aclOpExecutor **executor)
/* 计算 aclnnOpGetWorkspaceSize(x, y) */
__attribute__((visibility("default"))) aclnnStatus aclnnOpGetWorkspaceSize(
    const aclTensor* x,  // the input, (M, N)
    char *group, unsigned int turns, aclTensor * const out,
    uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnOpV2GetWorkspaceSize(bool other, uint64_t* size, aclOpExecutor** executor);
#endif
"""
PARAMETERS = (
    CParameter("x", "aclTensor*", const=True),
    CParameter("group", "char*", const=False),
    CParameter("turns", "unsigned int", const=False),
    CParameter("out", "aclTensor*", const=False),
)
TRAILER = ["uint64_t", "*", "size", ",", "aclOpExecutor", "*", "*", "executor", ")", ";"]
examples = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "150")),
    derandomize="FUZZ_EXAMPLES" not in os.environ,
    deadline=None,
    database=None,
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_header_as_editors_save_it(tmp_path, encoding, newline):
    path = tmp_path / "aclnn_op.h"
    path.write_bytes(HEADER.replace("\n", newline).encode(encoding))
    assert read_prototype(path, "aclnnOp") == PARAMETERS


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("// aclnnOpGetWorkspaceSize(int a, uint64_t *s, aclOpExecutor **e);", "does not declare"),
        ("aclnnOpGetWorkspaceSize(int a);", "must end with"),
        ("aclnnOpGetWorkspaceSize(const aclTensor *, uint64_t *s, aclOpExecutor **e);", "a name"),
        (HEADER + HEADER.replace("turns", "count"), "2 different ways"),
    ],
)
def test_an_unusable_header_says_why(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse_prototype(text, "aclnnOp")


@examples
@given(st.data())
def test_spacing_and_comments_change_nothing(data):
    kinds = st.sampled_from([("aclTensor", 1), ("char", 1), ("int64_t", 0), ("bool", 0)])
    names = st.from_regex(r"p[A-Za-z0-9_]{0,6}", fullmatch=True)
    wanted = data.draw(st.lists(st.tuples(st.booleans(), kinds, names), max_size=6))
    tokens = ["aclnnStatus", "aclnnOpGetWorkspaceSize", "("]
    for const, (base, stars), name in wanted:
        tokens += ["const"] * const + [base] + ["*"] * stars + [name, ","]
    gaps = st.sampled_from([" ", "\t", "\r\n", "/* a, (b) // */", " // c, /* )\n", "\n#if 1\n"])
    text = "".join(token + " " + data.draw(gaps) for token in tokens + TRAILER)
    assert parse_prototype(text, "aclnnOp") == tuple(
        CParameter(name, base + "*" * stars, const) for const, (base, stars), name in wanted
    )


@examples
@given(st.integers(0, len(HEADER)), st.integers(0, 40), st.text(max_size=12))
def test_a_damaged_header_is_read_or_refused(start, length, inserted):
    with contextlib.suppress(UsageError):
        parameters = parse_prototype(
            HEADER[:start] + inserted + HEADER[start + length :], "aclnnOp"
        )
        assert all(each.name.isidentifier() and each.type for each in parameters)
