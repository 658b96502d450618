"""Each release records its version in its own place, and an old one is refused by name."""

import pytest

from comm_ops.build.cann_project import build_with_cann
from comm_ops.build.cann_toolkit import find_toolkit
from comm_ops.build.settings import BuildSettings
from comm_ops.declaration import find_operator
from comm_ops.declaration.cann_versions import installed_version, simulated_version
from comm_ops.devices import cann
from comm_ops.doctor.ascend import check_cann
from comm_ops.errors import UsageError


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    monkeypatch.delenv("COMM_OPS_CANN_VERSION", raising=False)

    def write(files):
        for name, text in {"lib64/libascendcl.so": "", "bin/bisheng": "", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        (tmp_path / "bin/bisheng").chmod(0o755)
        return tmp_path

    return write


def both_parts(version):
    text = f"Version={version}\nversion_dir=cann\n"
    return {f"share/info/{part}/version.info": text for part in ("runtime", "asc-devkit")}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("share/info/runtime/version.info", "Version=9.0.0-rc.1\nversion_dir=cann", "9.0.0-rc.1"),
        ("share/info/runtime/version.info", '\ufeffVersion = "8.5.0"\r\n', "8.5.0"),
        ("runtime/version.info", "Version=7.6.0.1.220\nversion_dir=8.0.0\n", "8.0.0"),
        ("version.cfg", "# version: 1.0\nruntime_running_version=[7.7.0.3:8.1.RC2]", "8.1.RC2"),
        ("aarch64-linux/ascend_toolkit_install.info", "version=8.3.RC2\ninnerversion=V", "8.3.RC2"),
        ("share/info/runtime/version.info", "Version=\0", None),
        ("share/info/asc-devkit/version.info", "Version=9.0.0", None),
    ],
)
def test_the_libraries_version_is_found(install, name, text, expected):
    version = installed_version(install({name: text}))
    assert (version and version.text) == expected


def test_an_old_release_is_refused_on_build_on_run_and_by_doctor(install):
    home = install(both_parts("8.3.RC1"))
    for attempt in (
        lambda: build_with_cann([find_operator("abs")], BuildSettings("npu"), find_toolkit(), "v"),
        cann.load_cann.__wrapped__,
        cann.probe_cards.__wrapped__,
    ):
        with pytest.raises(UsageError, match=f"CANN 8.3.RC1 in {home} is too old.*8.5 and 9.0"):
            attempt()
    finding = check_cann()[0]
    assert (finding.state, finding.text.count("CANN 8.3.RC1")) == ("PROBLEM", 2)


def test_ascend950_needs_9_0(install):
    install(both_parts("8.5.0"))
    find_toolkit().require_support("ascend910_93")
    with pytest.raises(UsageError, match=r"CANN 8\.5\.0 .* cannot build for ascend950"):
        find_toolkit().require_support("ascend950")
    for version in ("9.0.0", "10.1.0"):
        install(both_parts(version))
        find_toolkit().require_support("ascend950")


def test_the_simulated_release_is_the_chosen_one_else_the_installed_one(install, monkeypatch):
    assert simulated_version().release == (9, 0)
    install(both_parts("8.5.0"))
    assert not simulated_version().knows_chip("ascend950")
    monkeypatch.setenv("COMM_OPS_CANN_VERSION", "9.0")
    assert simulated_version().knows_chip("ascend950")
    for wrong in ("8.3", "9", "latest"):
        monkeypatch.setenv("COMM_OPS_CANN_VERSION", wrong)
        with pytest.raises(UsageError, match=f"COMM_OPS_CANN_VERSION='{wrong}' must be"):
            simulated_version()
