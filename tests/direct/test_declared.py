"""What is settled without a compiler: the declaration, the binding, the drafts and the devices."""

import dataclasses

import pytest
from support.direct_project import PROJECT

from comm_ops.abi.direct_binding import Computed, Provided
from comm_ops.abi.host_function import bind_function
from comm_ops.build.dialect.torch_device import rewrite_torch_device
from comm_ops.build.dialect.unit import Unit
from comm_ops.build.direct_operator import bound_functions
from comm_ops.build.torch_sources import torch_use
from comm_ops.cli.main import main
from comm_ops.declaration import (
    Attribute,
    HostFunction,
    Input,
    Operator,
    Output,
    TorchOp,
    find_operator,
)
from comm_ops.devices import choose_device
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions
from comm_ops.packaging.providers import find_provider

FITTING = "float* a, float* k, float* c, aclrtStream s"


def declared(direct, **changes):
    fields = {
        "inputs": (Input("a", "M, K"), Input("k", "M, K")),
        "attributes": (Attribute("axes", (0, 1)), Attribute("eps", 0.5)),
        "outputs": (Output("c", "M, K"),),
        "dtypes": ("float32",),
    }
    return Operator(name="own", sample=(2, 3), direct=direct, **{**fields, **changes})


def bound(folder, code, dtypes=("float32",), **fields):
    (folder / "own.asc").write_bytes(code if isinstance(code, bytes) else code.encode())
    operator = declared(HostFunction("own.asc", "run", **fields), dtypes=dtypes)
    return bind_function(operator, "run", [folder / "own.asc"])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: declared("own.asc"), "direct must be like HostFunction"),
        (lambda: HostFunction((), "run"), "files must be like"),
        (lambda: HostFunction("own.h", "run"), "must be a file that ends in .asc"),
        (lambda: HostFunction("own.asc", "run()"), 'must be like "add_custom_do"'),
        (lambda: TorchOp("own.asc", "run"), 'must be like "my_ops::add"'),
        (lambda: TorchOp("own.asc", "a::b", symmetric_bytes="M"), "must be a number of bytes"),
        (lambda: declared(HostFunction("own.asc", {"fp16": "run"})), "nothing to call for float32"),
        (lambda: declared(TorchOp("own.asc", "a::b", arguments={"n": "M*N"})), "unknown size 'N'"),
        (lambda: declared(TorchOp("own.asc", "a::b", arguments={"n": lambda N: 1})), "name 'N'"),
        (lambda: declared(TorchOp("own.asc", "a::b", arguments={"n": [1]})), "must be a number"),
        (lambda: declared(TorchOp("own.asc", "a::b"), builtin=True), "cannot go with direct"),
    ],
)
def test_a_wrong_declaration_is_refused(make, words):
    with pytest.raises(UsageError, match=words):
        make()


def test_parameters_are_bound_by_name(tmp_path):
    code = """
        // void run(int old) {}
        void run(int declared);
        enum struct Kind : std::uint8_t { kOne }; using Count = uint32_t; typedef void *Place;
        namespace a { extern "C" __attribute__((visibility("default"))) MY_API std::int32_t
        run(GM_ADDR cOut, const __gm__ float *__restrict gmA, Count K, Place k, size_t m,
            const int64_t* axes, ::Kind block_dim, void* aclStream, double eps = 1.0) {
          if (m) { return 1; }
        } }"""
    function = bound(
        tmp_path, b"\xef\xbb\xbf// \xd6\xd0\r\n" + code.encode(), arguments={"blockDim": 8}
    )
    assert function.returns_status
    assert [getattr(each, "name", each) for each in function.origins] == [
        *("c", "a", Computed("K"), "k", Computed("M"), "axes", Computed(8)),
        *(Provided.STREAM.name, "eps"),
    ]


@pytest.mark.parametrize(
    ("code", "fields", "words"),
    [
        (f"void other({FITTING}) {{}}", {}, "defines no function run. Its host functions: other"),
        (f"__global__ __aicore__ void run({FITTING}) {{}}", {}, "run is device code"),
        (f"static void run({FITTING}) {{}}", {}, "static, inline or a template"),
        (f"void run({FITTING}) {{}} void run(int n) {{}}", {}, "in several ways"),
        (f"bool run({FITTING}) {{}}", {}, "it returns bool"),
        (f"void run({FITTING}, int total) {{}}", {}, "nothing declared is named total"),
        ("void run(float* a, float* c) {}", {}, "it has no parameter for k"),
        (f"void run({FITTING}, int eps) {{}}", {}, "eps cannot be passed as int"),
        (f"void run({FITTING}, Tiling m) {{}}", {}, "m is a Tiling"),
        (f"void run({FITTING}, const Tiling& m) {{}}", {}, "takes only pointers and numbers"),
        (f"void run({FITTING}, HcclComm comm) {{}}", {}, "put GROUP in scalars"),
        (f"void run({FITTING}, void* symmetric) {{}}", {}, "set symmetric_bytes"),
        (f"void run({FITTING}) {{}}", {"workspace_bytes": 8}, "no parameter workspace"),
        (f"void run({FITTING}) {{}}", {"arguments": {"n": 8}}, "it has no parameter n"),
        (f"void run({FITTING}) {{}}", {"dtypes": ("fp16", "fp32")}, "cannot tell float16 from"),
    ],
)
def test_a_function_that_does_not_fit_is_refused(tmp_path, code, fields, words):
    with pytest.raises(UsageError, match=words):
        bound(tmp_path, code, **fields)


def test_a_missing_file_is_named():
    operator = find_operator("scale_add", PROJECT)
    with pytest.raises(UsageError, match=r"direct has no file .*scale_add/functions.asc"):
        bound_functions(dataclasses.replace(operator, sources="."))


def test_only_the_simulator_runs_it():
    operator = find_operator("scale_add", PROJECT)
    assert choose_device(operator, RunOptions(op="scale_add")) == "sim"
    assert choose_device(operator, RunOptions(op="scale_add", impl="mine.py:f")) == "cpu"
    for settings, words in [
        ({"device": "npu"}, "only for --device sim.*--impl FILE.py:FUNC"),
        ({"device": "cpu"}, "has no CPU kernel"),
        ({"impl": "torch"}, "comm-ops compile --shared"),
    ]:
        with pytest.raises(UsageError, match=words):
            choose_device(operator, RunOptions(op="scale_add", **settings))
    with pytest.raises(UsageError, match="has no PyTorch function"):
        find_provider(operator, "sim")


def drafted(folder, name, source):
    assert main(["new", name, f"--project={folder}", f"--from={PROJECT / 'sources' / source}"]) == 0
    return find_operator(name, folder)


@pytest.mark.parametrize(
    ("name", "source", "inputs", "output"),
    [("gather_scale", "functions.asc", "x", "y"), ("ring_add", "ring.asc", "x", "y")],
)
def test_new_drafts_a_host_function_that_binds(tmp_path, name, source, inputs, output):
    operator = drafted(tmp_path, name, source)
    assert [each.name for each in operator.tensors] == [inputs, output]
    assert operator.communicates
    assert bool(operator.direct.symmetric_bytes) == (name == "ring_add")
    assert list(bound_functions(operator)) == list(operator.direct.names)


def test_new_guesses_the_dtype_from_a_kernels_tensors(tmp_path):
    kernel = "__global__ void k(GM_ADDR x, GM_ADDR y) { GlobalTensor<float> in; }"
    source = tmp_path / "neg.asc"
    source.write_text(kernel + "void neg(void* stream, uint8_t* x, uint8_t* y) { k<<<1>>>(x); }")
    assert drafted(tmp_path / "project", "neg", source).dtypes == ("float32",)


def test_new_drafts_from_a_schema(tmp_path):
    operator = drafted(tmp_path, "scale", "torch_scale.asc")
    assert operator.direct == TorchOp("torch_scale.asc", "OWN_OPS::scale")
    assert [each.name for each in operator.tensors] == ["self", "result"]
    assert [(a.name, a.default) for a in operator.attributes] == [("factor", 2.0), ("fault", 0)]
    assert operator.dtypes == ("float32",)
    assert [each.name for each in drafted(tmp_path, "scale_out", "torch_scale.asc").outputs] == [
        "out"
    ]


def test_new_asks_which_of_several(tmp_path, capsys):
    source = PROJECT / "sources/functions.asc"
    assert main(["new", "other", f"--project={tmp_path}", f"--from={source}"]) == 2
    assert "name it like one of scale_add, gather_scale" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "precompiled"),
    [
        ("#include <vector>", None),
        ('#include "own.h"', ["torch/all.h", "torch/library.h"]),
        ('#include "torch_npu/csrc/core/npu/NPUStream.h"', ["ATen/ATen.h", "torch/library.h"]),
        ('#define AT_PER_OPERATOR_HEADERS\n#include "own.h"', []),
    ],
)
def test_torch_is_noticed_through_headers(tmp_path, text, precompiled):
    (tmp_path / "own.h").write_text('#include "own.h"\n#include <torch/extension.h>')
    (tmp_path / "own.asc").write_text(text)
    use = torch_use(tmp_path / "own.asc", [])
    assert (use and use.precompiled) == precompiled


@pytest.mark.parametrize(
    ("code", "rewritten"),
    [
        ("x.to(c10::Device(at::kPrivateUse1, 0));", "x.to(c10::Device(at::kCPU,0));"),
        ("t == c10::DeviceType::PrivateUse1;", "t==c10::DeviceType::CPU;"),
        ("o.pinned_memory(true);", "o.pinned_memory(false);"),
        ('m.impl(name("a"), torch::kPrivateUse1, &f);', None),
        ('m.def("a", torch::dispatch(c10::DeviceType::PrivateUse1, f));', None),
        ("key = c10::DispatchKey::PrivateUse1;", None),
        ("at_npu::native::from_blob(p, {1});", None),
    ],
)
def test_only_devices_become_the_cpu(code, rewritten):
    unit = Unit(code)
    rewrite_torch_device(unit)
    assert "".join(unit.rewritten().decode().split()) == "".join((rewritten or code).split())
