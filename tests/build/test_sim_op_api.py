"""Which hand-written op_api is an operator's entry."""

from types import SimpleNamespace

import pytest

from comm_ops.build.sim_op_api import choose_op_api


@pytest.mark.parametrize(
    ("callee", "is_used"),
    [("aclnnInnerInplaceAdd", True), ("aclnnInplaceAddV2", True), ("aclnnAdd", False)],
)
def test_an_op_api_that_only_calls_another_operator_is_left_out(tmp_path, callee, is_used):
    first, second = tmp_path / "first.cpp", tmp_path / "second.cpp"
    first.write_text(
        f"int aclnnInplaceAddGetWorkspaceSize(int x) {{ return {callee}GetWorkspaceSize(x); }}"
    )
    second.write_text("int aclnnInplaceAddV2GetWorkspaceSize(int x) { return x; }")
    files = SimpleNamespace(op_api=[first, second], op_types=["InplaceAdd"])
    chosen = choose_op_api(files, "aclnnInplaceAdd")
    assert (chosen.entry_file == first) == is_used
    assert ("only calls aclnnAdd," in chosen.why_unused) != is_used
