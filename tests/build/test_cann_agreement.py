"""Our OpDefs and generated headers keep to what CANN's op_build was seen to accept and write."""

import dataclasses

import pytest
from support.packages import CHECKOUT

from comm_ops.build.sim_entry import AclnnEntry
from comm_ops.build.sim_host import HostFiles
from comm_ops.build.sim_opdef import OpDef, SocConfig, TensorDef, read_opdef_alone
from comm_ops.build.sim_sources import sources_of
from comm_ops.declaration import find_operator

SHIPPED = sorted(path.parent.name for path in CHECKOUT.glob("experimental/*/*/op_kernel"))


@pytest.mark.parametrize("name", SHIPPED)
def test_no_opdef_names_ascend950_to_cann_8_5(name, monkeypatch):
    def chips(version):
        monkeypatch.setenv("COMM_OPS_CANN_VERSION", version)
        opdef = read_opdef_alone(HostFiles(sources_of(find_operator(name), "ascend910b")))
        return {config.soc for config in opdef.configs}

    assert chips("8.5") == {"ascend910b", "ascend910_93"}
    lacks_a5 = any(each.unsupported for each in find_operator(name).limits_on("sim", "ascend950"))
    assert chips("9.0") == {"ascend910b", "ascend910_93", *(() if lacks_a5 else ["ascend950"])}


def stage_one(inputs, outputs):
    config = SocConfig("ascend910b", tuple(inputs), tuple(outputs), "", "")
    header = AclnnEntry(OpDef("Op", (), (), True, (config,)), config, inner=False).header()
    parameters = header.split("aclnnOpGetWorkspaceSize(")[1].split(",")[:-1]
    return [each.strip() for each in parameters[: len(inputs) + len(outputs)]]


def tensor(name, **changes):
    return dataclasses.replace(TensorDef(name, False, ("DT_FLOAT",), ("ND",), ""), **changes)


def test_names_are_converted_as_cann_does():
    inputs = [tensor("Query"), tensor("key__cache"), tensor("var_ref")]
    assert stage_one(inputs, [tensor("y")]) == [
        *("const aclTensor *query", "const aclTensor *key_cache", "aclTensor *varRef"),
        "const aclTensor *out",
    ]


def test_one_computed_shape_takes_const_from_every_single_tensor():
    inputs = [tensor("x"), tensor("xs", is_list=True), tensor("by", passed_as="scalar")]
    assert stage_one(inputs, [tensor("y", has_computed_shape=True), tensor("z")]) == [
        *("aclTensor *x", "const aclTensorList *xs", "const aclScalar *by"),
        *("aclTensor *yOut", "aclTensor *zOut"),
    ]
