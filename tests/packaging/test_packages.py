"""Build, install, activate and run, as a user types it."""

import json
import platform
import shutil
import sys

import pytest
from support.packages import AWKWARD, CHECKOUT, execute, snapshot, succeed, without_packages

from comm_ops import __version__

ARCH = platform.machine()
LINES = [
    f"device_{rank} aclnnAllGatherAdd {step} successfully."
    for step in ("execute", "golden compare")
    for rank in (0, 1)
]


def device_lines(output):
    return [line for line in output.splitlines() if line.startswith("device_")]


def build_sh(*flags):
    return ["bash", CHECKOUT / "build.sh", *flags]


def after(source_line, command):
    return ["bash", "-c", f'{source_line} && exec "$@"', "bash", *command]


@pytest.fixture
def env(tmp_path):
    return without_packages(tmp_path, PYTHON=sys.executable)


@pytest.fixture
def project(tmp_path):
    """A copy of all_gather_add, so that nothing is written in the checkout."""
    root = tmp_path / AWKWARD
    folder = "experimental/mc2/all_gather_add"
    shutil.copytree(CHECKOUT / folder, root / folder)
    return root


@pytest.mark.soak
@pytest.mark.multidevice
def test_a_custom_simulator_package_from_build_to_stale(tmp_path, project, env):
    flags = ["--ops=all_gather_add", "--soc=ascend910b", "--experimental", "--pkg"]
    printed = succeed(build_sh(*flags), env, cwd=project)
    name = f"cann-ops-transformer-custom_linux-{ARCH}.run"
    assert f'Self-extractable archive "{name}" successfully created.' in printed
    assert "for the simulator" in printed

    example = build_sh("--run_example", "all_gather_add", "eager", "cust")
    assert "no installed custom package" in execute(example, env, cwd=project).stdout
    printed = succeed([project / "build_out" / name, f"--install-path={project}/opp"], env)
    (line,) = [line for line in printed.splitlines() if line.startswith("source ")]
    assert device_lines(succeed(after(line, example), env, cwd=project)) == LINES

    with open(project / "experimental/mc2/all_gather_add/op_kernel/all_gather_add.cpp", "a") as f:
        f.write("#error the package, not this file, must run\n")
    run = [sys.executable, "-m", "comm_ops", "run", "all_gather_add", "--launcher=mpi"]
    run += ["--project", project, "--vendor_name=custom", "--shape=8x16", "--report=report.json"]
    assert "is stale" in succeed(after(line, run), env, cwd=tmp_path)
    library = project / "opp/vendors/custom_transformer/op_api/lib/libcust_opapi.so"
    report = json.dumps(json.loads((tmp_path / "report.json").read_text()))
    assert json.dumps(str(library)) in report


@pytest.mark.multidevice
def test_the_example_judges_the_full_cpu_package_honestly(tmp_path, project, env):
    package = project / f"build_out/cann-cpu-ops-transformer_{__version__}_linux-{ARCH}.run"
    example = build_sh("--run_example", "all_gather_add", "eager")
    succeed(build_sh("--pkg", "--soc=cpu"), env, cwd=project)
    succeed([package], env)
    assert (tmp_path / "ascend/opp/vendors/comm_ops_full").is_dir()
    assert device_lines(succeed(example, env, cwd=project)) == LINES

    (kernel,) = project.glob("experimental/mc2/all_gather_add/op_cpu/*.cpp")
    kernel.write_text(
        '#include "arguments.h"\n'
        "namespace comm_ops::cpu { void run(const Arguments&, Call& call) { call.finish(); } }\n"
    )
    succeed(build_sh("--pkg", "--soc=cpu"), env, cwd=project)
    succeed([package], env)
    idle = execute(example, env, cwd=project)
    assert idle.returncode == 1
    assert "golden compare successfully" not in idle.stdout

    # Only rank 1 has that package activated; rank 0 uses the local build.
    rank = [sys.executable, CHECKOUT / "launch/run.py", "all_gather_add", "--device=cpu"]
    activate = f"ASCEND_CUSTOM_OPP_PATH={tmp_path}/ascend/opp/vendors/comm_ops_full"
    mpirun = ["mpirun", "-n", "1", *rank, ":", "-n", "1", "env", activate, *rank]
    mixed = execute(
        mpirun, {**env, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    )
    assert (mixed.returncode, mixed.stdout.count("binaries differ")) == (2, 1), mixed.stdout


@pytest.mark.soak
@pytest.mark.multidevice
def test_every_bundled_example_passes_against_one_package(tmp_path, env):
    shutil.copytree(CHECKOUT / "experimental", tmp_path / "experimental")
    names = [path.parents[1].name for path in tmp_path.glob("experimental/*/*/examples/*.cpp")]
    assert len(names) >= 2
    succeed(build_sh("--pkg", f"--ops={','.join(names)}", "--vendor_name=all"), env, cwd=tmp_path)
    succeed(list(tmp_path.glob("build_out/*.run")), env)
    for name in names:
        flags = ["--run_example", name, "eager", "cust", "--vendor_name=all"]
        assert "golden compare successfully" in succeed(build_sh(*flags), env, cwd=tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pkg --soc=ascend910c", "unknown SoC"),
        ("--pkg --ops=all_gather_ad", "Did you mean all_gather_add"),
        ("--pkg --ops=", "at least one operator"),
        ("--pkg --vendor_name=../x", "plain identifier"),
        ("--pkg --ops=matmul_all_reduce", "--soc=cpu"),
        ("--pkg --wheel", "not allowed with"),
        ("--pgk", "unrecognized arguments: --pgk"),
        ("-j0", "at least 1"),
        ("--soc=cpu --device=sim", "contradict"),
        ("--device=npu --ops=abs", "no CANN toolkit"),
        ("--run_example all_gather_add graph", "only mode eager"),
        ("--run_example all_gather_add", "OP eager"),
        ("--verify nothing_at_all", "unknown operator"),
        ("--verify abs --dtype=fp7", "unknown dtype"),
    ],
)
def test_bad_flags_get_one_message_and_change_nothing(tmp_path, project, env, flags, message):
    before = snapshot(tmp_path)
    done = execute(build_sh(*flags.split()), env, cwd=project)
    assert (done.returncode, done.stdout.count(message)) == (2, 1), done.stdout
    assert "Traceback" not in done.stdout
    assert snapshot(tmp_path) == before


@pytest.mark.multidevice
def test_verify_uses_an_environment_that_has_what_it_needs(tmp_path, env):
    flags = ["--soc=cpu", "--verify", "all_gather_add", "--launcher", "mpi", "-j2"]
    printed = succeed(build_sh(*flags), env, cwd=tmp_path)
    assert (device_lines(printed), "bin/activate" in printed) == (LINES, False)
