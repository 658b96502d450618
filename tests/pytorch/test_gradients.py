from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from support.torch_ranks import check_names, run_checks
from support.toy_operators import UNARY, declare

from comm_ops.declaration import find_operator, list_operators
from comm_ops.declaration.catalog import companion_file, load_module
from comm_ops.errors import UsageError
from comm_ops.pytorch import api, counterparts
from comm_ops.pytorch.derivative_rules import rules_of
from comm_ops.pytorch.derivatives import has_identity_backward
from comm_ops.pytorch.forms import options_of

CHECKS = Path(__file__).with_name("gradient_checks.py")


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    return run_checks(CHECKS, 2, tmp_path_factory.mktemp("ranks"))


@pytest.mark.multidevice
@pytest.mark.parametrize("name", check_names(CHECKS))
def test_on_two_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])


@pytest.mark.soak
@pytest.mark.parametrize(("ranks", "backend"), [(3, "aot_eager"), (2, "inductor")])
def test_in_other_settings(tmp_path, monkeypatch, ranks, backend):
    monkeypatch.setenv("COMPILE_BACKEND", backend)
    assert {
        name: texts for name, texts in run_checks(CHECKS, ranks, tmp_path).items() if texts
    } == {}


def test_every_bundled_operator_with_a_float_input_has_a_gradient_that_is_checked():
    cases = load_module(CHECKS.with_name("gradient_cases.py"))
    checked = {each.name for each in (*cases.cpu_cases(2), *cases.simulated_cases(2))}
    in_moe_checks = CHECKS.with_name("moe_checks.py").read_text()
    for operator in list_operators():
        if any("float" in (each.dtype or " ".join(operator.dtypes)) for each in operator.inputs):
            assert rules_of(operator)[0], f"{operator.name} has no gradient.py"
            assert operator.name in checked or operator.name in in_moe_checks, operator.name
            assert has_identity_backward(operator) == bool(options_of(operator)), operator.name


def differentiate_toy(tmp_path, text):
    operator = declare(tmp_path, "toy_rule", UNARY, "x", "x[rank]")
    if text:
        (operator.directory / "gradient.py").write_text(text)
    api.register(operator)
    x = torch.ones(2, device="meta", requires_grad=True)
    api.function_of(operator.name)(x).sum().backward()


def test_an_operator_without_a_gradient_says_so(tmp_path):
    with pytest.raises(NotImplementedError, match="toy_rule has no gradient"):
        differentiate_toy(tmp_path, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gradient = lambda d_z: d_z", "unknown parameter 'd_z'. Did you mean d_y"),
        ("gradient = abs; SAVED_FOR = {'x': 'x'}", "SAVED_FOR must map tensors to inputs"),
        ("gradient = abs; SAVED_FOR = {'z': ('x',)}", "SAVED_FOR: unknown tensor 'z'"),
        ("gradient = abs; SAVED_FOR = {'x': ('y',)}", "SAVED_FOR: unknown input 'y'"),
    ],
)
def test_a_mistake_in_a_gradient_file_is_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=f"gradient.py: {message}"):
        differentiate_toy(tmp_path, text)


@pytest.mark.parametrize(
    ("forward", "backward", "soc", "inner", "dtype", "fits"),
    [
        ("all_gather_matmul", "matmul_reduce_scatter", "ascend910b", 256, torch.float16, True),
        ("all_gather_matmul", "matmul_reduce_scatter", "ascend910b", 255, torch.float16, False),
        (
            "tiled_all_gather_matmul",
            "matmul_reduce_scatter",
            "ascend950",
            256,
            torch.float32,
            False,
        ),
        ("matmul_reduce_scatter", "all_gather_matmul", "ascend910_93", 512, torch.bfloat16, True),
        ("matmul_reduce_scatter", "all_gather_matmul", None, 512, torch.bfloat16, False),
        ("allto_all_matmul", "matmul_allto_all", "ascend910b", 8, torch.float16, True),
        (
            "allto_allv_grouped_mat_mul",
            "grouped_mat_mul_allto_allv",
            "ascend950",
            8,
            torch.float16,
            False,
        ),
    ],
)
def test_a_card_uses_a_counterpart_only_within_its_limits(
    forward, backward, soc, inner, dtype, fits
):
    rows, weight = torch.ones(4, inner, dtype=dtype), torch.ones(6, inner, dtype=dtype).T
    with mock.patch.multiple(
        counterparts,
        kernel_and_soc=lambda *_: ("npu", soc),
        member_group=lambda _: SimpleNamespace(size=lambda: 2),
    ):
        call = counterparts.counterpart(find_operator(forward), backward, rows, weight, "")
    assert (call is not None) == fits
    if call:
        assert call.args[1].is_contiguous() == (backward == "matmul_allto_all")


def test_an_operator_adopted_under_the_bundled_name_shares_its_files(tmp_path):
    name = "moe_distribute_combine_v2"
    (folder := tmp_path / "experimental/mc2" / name).mkdir(parents=True)
    (folder / "op.py").write_text(
        "from comm_ops.declaration import find_operator\n"
        f"OPERATOR = find_operator({name!r}).variant({name!r})\n"
    )
    for file in ("gradient.py", "unfused.py"):
        found = companion_file(find_operator(name, tmp_path), file)
        assert found == find_operator(name).directory / file
