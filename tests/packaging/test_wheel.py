"""The wheel, built from the sdist and installed read-only, away from the checkout."""

import platform
import sys
import zipfile

import pytest
from support.packages import copy_checkout, execute, snapshot, succeed, without_packages

from comm_ops import __version__

pytestmark = [pytest.mark.multidevice, pytest.mark.needs("setuptools")]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    top = tmp_path_factory.mktemp("wheel")
    env = without_packages(top, PYTHON=sys.executable, PYTHONPATH=None)
    checkout = copy_checkout(top / "clone")
    sdist = f"import setuptools.build_meta as backend; backend.build_sdist({str(top)!r})"
    succeed([sys.executable, "-c", sdist], env, checkout)
    succeed(["tar", "-xf", *top.glob("*.tar.gz")], env, top)
    sources = top / f"comm_ops-{__version__}"

    git = ["git", "-c", "core.excludesFile=" + str(checkout / ".gitignore")]
    succeed([*git, "init", "-q"], env, sources)
    succeed([*git, "add", "."], env, sources)
    printed = succeed(["bash", "build.sh", "--soc=ascend910b"], env, sources)
    assert succeed([*git, "ls-files", "--others", "--exclude-standard"], env, sources) == ""
    name = f"dist/comm_ops-{__version__}-py3-none-linux_{platform.machine()}.whl"
    assert printed == f"Build wheel success: {name}\n"
    return sources / name


@pytest.fixture(scope="module")
def site(wheel):
    folder = wheel.parents[2] / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    succeed([*pip, "--target", folder, wheel], without_packages(folder, PYTHONPATH=None))
    succeed(["chmod", "-R", "a-w", folder], None)
    before = snapshot(folder)
    yield folder
    succeed(["chmod", "-R", "u+w", folder], None)
    # Root may write anywhere, so the modes alone prove nothing.
    assert snapshot(folder) == before


def installed(site, tmp_path, **variables):
    return without_packages(tmp_path, PYTHONPATH=site, PYTHONDONTWRITEBYTECODE=1, **variables)


def test_it_installs_one_top_level_name(wheel):
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert tops == {"comm_ops", f"comm_ops-{__version__}.dist-info"}


def test_cpu_needs_no_compiler(site, tmp_path):
    env = installed(site, tmp_path, CXX="no-compiler", COMM_OPS_CACHE=tmp_path / "cache")
    run = [site / "bin/comm-ops", "run", "all_gather_add", "--launcher=mpi", "--report=r.json"]
    assert "golden compare successfully" in succeed([*run, "--device=cpu"], env, tmp_path)
    assert f"{site}/comm_ops/prebuilt/" in (tmp_path / "r.json").read_text()
    built = succeed([site / "bin/comm-ops", "build", "--soc=cpu", "--experimental"], env, tmp_path)
    assert "Built matmul_all_reduce for cpu" in built
    refused = execute([*run, "--device=sim"], env, tmp_path)
    assert (refused.returncode, refused.stdout.count("no C++ compiler")) == (2, 1)


def test_the_extension_needs_no_compiler(site, tmp_path):
    env = installed(site, tmp_path, CXX="no-compiler", COMM_OPS_CACHE=tmp_path / "cache")
    program = "from comm_ops.build.extension import extension_library as f; print(f())"
    assert succeed([sys.executable, "-c", program], env, tmp_path).startswith(f"{site}/comm_ops/")


def test_sim_compiles_the_bundled_sources(site, tmp_path):
    run = [site / "bin/comm-ops", "run", "all_gather_add", "--launcher=mpi", "--report=r.json"]
    assert "golden compare successfully" in succeed(run, installed(site, tmp_path), tmp_path)
    assert f"{site}/comm_ops/bundled/experimental/" in (tmp_path / "r.json").read_text()


@pytest.mark.soak
def test_a_new_operator_passes_every_level_with_only_the_wheel(site, tmp_path):
    env, command = installed(site, tmp_path), site / "bin/comm-ops"
    succeed([command, "new", "my_op"], env, tmp_path)
    succeed([command, "run", "my_op", "--project=.", "--level=all"], env, tmp_path)
    succeed([sys.executable, "-m", "pytest", "-k", "l0"], env, tmp_path)
    succeed([command, "build", "--pkg", "--ops=my_op"], env, tmp_path)
    succeed(list(tmp_path.glob("build_out/*.run")), env)
    example = succeed([command, "build", "--run_example", "my_op", "eager", "cust"], env, tmp_path)
    assert "device_1 aclnnMyOp golden compare successfully." in example
