"""A source that registers itself with PyTorch. All these tests share one compilation."""

import re

import pytest
from support.direct_project import PROJECT, Project, place_of

pytestmark = [pytest.mark.multidevice, pytest.mark.xdist_group("direct_torch")]

PROGRAM = """
import torch

torch.ops.load_library("libscale.so")
own = torch.ops.own


def error_of(function, *arguments):
    try:
        function(*arguments)
    except RuntimeError as error:
        return str(error)


x = torch.arange(5000.0).reshape(50, 100)
kept = [own.scale(x, 3.0), own.scale(x.T), own.scale.out(x, 0.5, 0, out=torch.empty(50, 100))]
assert all(map(torch.equal, kept, [x * 3, x.T * 2, x / 2]))
assert torch.equal(own.scale(kept[0]), x * 6)
assert own.sum_of_table(x) == 3 * 36
assert own.scale(x, 2.0, 4).flatten()[-1].isnan()
print("store:", error_of(own.scale, x, 2.0, 1))
print("load:", error_of(own.scale, x, 2.0, 2))
print("refusal:", error_of(own.scale, x.half()))
print("cann:", error_of(own.of_cann, x))
assert torch.equal(own.scale(x), x * 2)
print("done")
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_every_level_passes(project):
    run = project.run("torch_scale", "--level=all", "--shape=7,513")
    assert run.status == 0, run.output
    passed = " ".join(run.ids("pass"))
    wanted = ["sliced", "transposed", "offset", "back_to_back", "all_int16", "x_extra_axis"]
    assert [words for words in wanted if words not in passed] == []
    assert "takes no y" in run.reason("y_null")
    assert "which the operator makes itself" in run.reason("x_axis0_longer")
    assert "warning" not in run.output


def test_an_output_that_it_allocates_is_named_bounded_and_guarded(project):
    run = project.run("torch_scale", fault="long_store")
    assert run.status == 1
    assert re.search(r"out-of-bounds.* of y, which has 14364", run.output), run.output
    assert place_of("the store") in run.output
    on_host = project.run("torch_scale", fault="host_store")
    assert "wrote up to 100 bytes past the end of y" in on_host.output


def test_an_output_that_it_allocates_is_poisoned(project):
    run = project.run("torch_scale", fault="short_store")
    assert run.status == 1
    assert "never written" in run.output


def test_an_output_may_be_an_argument(project):
    run = project.run("torch_scale", TORCH_OP="own::scale.out")
    assert run.status == 0, run.output


def test_lists_in_place_and_shmem_on_two_ranks(project):
    run = project.run("torch_ring", ranks=2)
    assert run.status == 0, run.output


def test_a_crash_is_no_refusal(project):
    run = project.run("torch_scale", fault="crash")
    assert run.status == 3, run.output
    assert place_of("the crash") in run.output
    assert "refused" not in run.output


def test_a_wrong_name_lists_the_right_ones(project):
    run = project.run("torch_scale", TORCH_OP="own::scal")
    assert run.status == 2
    assert "own::scale" in run.output


def test_a_compiled_library_runs_on_cpu_tensors(project):
    source = PROJECT / "sources/torch_scale.asc"
    built = project.command("compile", source, "--shared", "-DOWN_OPS=own", "-o", "libscale.so")
    assert built.returncode == 0, built.stdout
    output = project.python("-c", PROGRAM).stdout
    assert "\ndone\n" in output, output
    assert re.search(r"store: .*out-of-bounds.* of new tensor 1, which has 20000", output), output
    assert re.search(r"load: .*out-of-bounds.* of self, which has 20000", output), output
    assert "refusal: scale takes float32" in output
    assert 'cann: OpCommand "Abs" has no SetCustomHandler' in output
