"""The installer, on packages whose files are only text."""

import os
import platform
import shutil
import subprocess

import pytest
from support.packages import AWKWARD, execute, snapshot, succeed, without_packages

from comm_ops.packaging.installed import configured_packages
from comm_ops.packaging.record import PackagedOperator, PackageRecord, hash_files, read_record
from comm_ops.packaging.run_file import write_run_file


def make_run_file(parent, operators, name="custom_transformer", **facts):
    folder = parent / "-".join(["made", name, *operators]) / name
    (folder / "op_api/include").mkdir(parents=True)
    for operator in operators:
        (folder / f"op_api/include/aclnn_{operator}.h").write_text(operator)
    usual = {"vendor": "custom", "full": False, "device": "sim", "arch": platform.machine()}
    record = PackageRecord(
        **{**usual, **facts},
        soc="ascend910b",
        debug=False,
        comm_ops_version="1.0",
        runtime_abi="",
        operators={operator: PackagedOperator("", "") for operator in operators},
        files=hash_files(folder),
    )
    record.write(folder)
    write_run_file(folder.parent / "package.run", folder, record)
    return folder.parent / "package.run"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def env(home):
    return without_packages(home)


@pytest.fixture
def vendors(home):
    return home / "ascend/opp/vendors"


def with_mv(tmp_path, env, on_config):
    """An environment whose mv runs `on_config` in place of the install's last step."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mv").write_text(
        f'#!/bin/sh\ncase $* in *config.ini) {on_config} ;; esac\nexec {shutil.which("mv")} "$@"\n'
    )
    (tmp_path / "bin/mv").chmod(0o755)
    return {**env, "PATH": f"{tmp_path / 'bin'}:{env['PATH']}"}


def test_awkward_paths_stay_text(tmp_path, home, env):
    package = make_run_file(tmp_path / AWKWARD, ["abs"])
    printed = succeed([package, f"--install-path={AWKWARD}"], env, cwd=home)
    (line,) = [line for line in printed.splitlines() if line.startswith("source ")]
    script = f"set -u; {line}; {line}; printenv ASCEND_CUSTOM_OPP_PATH LD_LIBRARY_PATH"
    shown = succeed(["bash", "-c", script], {"PATH": env["PATH"], "LD_LIBRARY_PATH": "/x"}, home)
    target = home / AWKWARD / "vendors/custom_transformer"
    assert shown.splitlines() == [str(target), f"{target}/op_api/lib:/x"]
    assert read_record(target).changed_files(target) == []
    assert os.listdir(home) == [AWKWARD]


def test_a_reinstall_leaves_no_old_files_and_other_vendors_alone(tmp_path, env, vendors):
    (vendors / "theirs").mkdir(parents=True)
    (vendors / "theirs/file").write_text("kept")
    (vendors / "config.ini").write_text("# note\nload_priority=theirs,custom_transformer_2\n")
    before = snapshot(vendors)
    succeed([make_run_file(tmp_path, ["abs", "old"])], env)
    sourced = {**env, "ASCEND_CUSTOM_OPP_PATH": f"{vendors / 'custom_transformer'}:"}
    package = make_run_file(tmp_path, ["abs"])
    assert succeed([package, "--quiet"], sourced) == "No longer installed: old\n"
    assert succeed([package, "--quiet"], sourced) == ""
    assert os.listdir(vendors / "custom_transformer/op_api/include") == ["aclnn_abs.h"]
    assert (vendors / "config.ini").read_text() == (
        "# note\nload_priority=custom_transformer,theirs,custom_transformer_2\n"
    )
    succeed([package, "--uninstall"], sourced)
    assert snapshot(vendors) == before
    assert "not installed" in execute([package, "--uninstall"], env).stdout


def test_a_config_ini_saved_on_windows_keeps_its_vendors(tmp_path, env, vendors):
    vendors.mkdir(parents=True)
    (vendors / "config.ini").write_bytes(b"\xef\xbb\xbfload_priority = one, two\r\n")
    assert [each.folder.name for each in configured_packages(vendors.parent)] == ["one", "two"]
    succeed([make_run_file(tmp_path, ["abs"])], env)
    assert (vendors / "config.ini").read_text() == "load_priority=custom_transformer,one,two\n"


def test_the_full_package_goes_under_opp_and_ranks_last(tmp_path, home, env, vendors):
    succeed([make_run_file(tmp_path, ["abs"])], env)
    full = make_run_file(tmp_path, ["abs"], "comm_ops_full", full=True)
    succeed([full, "--full", "--install-path", home / "ascend"], env)
    priority = (vendors / "config.ini").read_text()
    assert priority == "load_priority=custom_transformer,comm_ops_full\n"


def test_a_foreign_package_is_replaced_only_by_force(tmp_path, env, vendors):
    include = vendors / "custom_transformer/op_api/include/aclnnop"
    include.mkdir(parents=True)
    (include / "aclnn_flash_attention.h").touch()
    before = snapshot(vendors)
    package = make_run_file(tmp_path, ["abs"])
    for flags in ([], ["--uninstall"]):
        refused = execute([package, *flags], env)
        assert refused.returncode == 2
        assert "would vanish: flash_attention" in refused.stdout
        assert snapshot(vendors) == before
    succeed([package, "--force"], env)
    assert not include.exists()


def test_a_failure_at_the_last_step_restores_the_earlier_package(tmp_path, env, vendors):
    succeed([make_run_file(tmp_path, ["old"])], env)
    before = snapshot(vendors)
    failed = execute([make_run_file(tmp_path, ["new"])], with_mv(tmp_path, env, "exit 1"))
    assert failed.returncode == 1
    assert snapshot(vendors) == before


def test_a_failed_first_install_leaves_nothing(tmp_path, home, env):
    failed = execute([make_run_file(tmp_path, ["new"])], with_mv(tmp_path, env, "exit 1"))
    assert (failed.returncode, snapshot(home)) == (1, {})


def test_the_next_install_clears_up_after_a_killed_one(tmp_path, env, vendors):
    old = make_run_file(tmp_path, ["old"])
    succeed([old], env)
    before = snapshot(vendors)
    killing = with_mv(tmp_path, env, "kill -KILL $PPID; exit")
    assert execute([make_run_file(tmp_path, ["new"])], killing).returncode == -9
    assert succeed([old, "--quiet"], env) == ""
    assert snapshot(vendors) == before


def test_concurrent_installs_all_reach_config_ini(tmp_path, env, vendors):
    names = [f"v{i}_transformer" for i in range(6)]
    packages = [make_run_file(tmp_path, ["abs"], name) for name in names]
    running = [subprocess.Popen([package, "--quiet"], env=env) for package in packages]
    assert [process.wait() for process in running] == [0] * len(names)
    assert sorted((vendors / "config.ini").read_text().strip().split("=")[1].split(",")) == names


def test_a_cut_or_changed_file_does_nothing(tmp_path, home, env):
    package = make_run_file(tmp_path, ["abs"])
    whole = package.read_bytes()
    flipped = whole[:-20] + bytes([whole[-20] ^ 1]) + whole[-19:]
    edited = whole.replace(b"DEVICE=sim", b"DEVICE=npu")
    for damaged in (whole[:400], whole[:3000], whole[:-1], flipped, edited):
        package.write_bytes(damaged)
        done = execute([package], env)
        assert (done.returncode, "truncated or damaged" in done.stdout) == (2, True)
    package.write_bytes(whole[:100])
    assert execute([package], env).returncode != 0
    assert snapshot(home) == {}


def test_a_simulator_package_stays_out_of_a_cann_install(tmp_path, home, env):
    (home / "ascend/opp/built-in").mkdir(parents=True)
    before = snapshot(home / "ascend")
    package = make_run_file(tmp_path, ["abs"])
    refused = execute([package, f"--install-path={home}/ascend/opp", "--force"], env)
    assert (refused.returncode, "CANN install" in refused.stdout) == (2, True)
    assert f"source {home}/data/comm-ops/opp/vendors/" in succeed([package], env)
    assert snapshot(home / "ascend") == before
    succeed([make_run_file(tmp_path, ["card"], device="npu")], env)
    assert (home / "ascend/opp/vendors/custom_transformer").is_dir()


@pytest.mark.parametrize("default", [None, "/proc/unwritable"])
def test_without_a_usable_default_it_installs_for_the_user(tmp_path, home, default):
    env = without_packages(home, ASCEND_HOME_PATH=default)
    package = make_run_file(tmp_path, ["abs"])
    script = home / "data/comm-ops/opp/vendors/custom_transformer/bin/set_env.bash"
    assert f"source {script}\n" in succeed([package, "--quiet"], env)
    assert script.is_file()
    succeed([package, "--uninstall"], env)
    assert not script.exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--install-path=/proc/unwritable", "cannot write in /proc/unwritable"),
        ("--install-path=", "needs a folder"),
        ("--install-path", "needs a folder"),
        ("--install-path=a:b", "colon"),
        ("--instal-path=x", "unknown option"),
    ],
)
def test_bad_flags_change_nothing(tmp_path, home, env, flag, message):
    done = execute([make_run_file(tmp_path, ["abs"]), flag], env, cwd=home)
    assert (done.returncode, message in done.stdout, snapshot(home)) == (2, True, {})


def test_another_architecture_is_refused_but_can_be_listed(tmp_path, home, env):
    package = make_run_file(tmp_path, ["abs"], arch="s390x")
    assert "is for s390x" in execute([package], env).stdout
    assert "op_api/include/aclnn_abs.h" in succeed(["bash", package, "--list"], env)
    assert snapshot(home) == {}
