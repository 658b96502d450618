"""Runs on `npu` that the hosts or the installed CANN rule out."""

import json
import sys

import pytest
from support.cann_stand_in import stand_in_environment
from support.packages import CHECKOUT, execute

from comm_ops.declaration import find_operator
from comm_ops.errors import UsageError
from comm_ops.job.launchers import find_mpiexec
from comm_ops.packaging.builtin_release import builtin_release
from comm_ops.packaging.providers import find_provider

ON_TWO_HOSTS = """
import os, runpy, sys
from comm_ops.control import network

network.host_identity = lambda: os.environ["PMI_RANK"]
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


# The stand-in's package passes for CANN 8.5's own build, which has two gaps.
AS_BUILT_IN = """
import dataclasses, runpy, sys
from comm_ops.declaration import Limits, find_operator
from comm_ops.declaration.builtin_gaps import Gap
from comm_ops.packaging import builtin_release, providers

gaps = (Gap(before=(9, 0), limits=Limits(dtypes="float16")), Gap(mistakes=("a_*",)))
object.__setattr__(find_operator("all_gather_add"), "builtin_gaps", gaps)
builtin_release.builtin_release = lambda: (8, 5)
found = providers.package_provider
providers.package_provider = lambda *each: dataclasses.replace(found(*each), origin="builtin")
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run_patched(program, folder, soc, *flags):
    env = stand_in_environment(folder, soc=soc)
    rank = [CHECKOUT / "launch/run.py", "all_gather_add", "--device", "npu", *flags]
    return execute([find_mpiexec(), "-n", 2, sys.executable, "-c", program, *rank], env)


def install_release(home, monkeypatch, version):
    record = home / "share/info/ops_transformer/version.info"
    record.parent.mkdir(parents=True)
    record.write_bytes(version)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))


@pytest.mark.multidevice
def test_two_hosts_are_refused_on_ascend910b(tmp_path):
    done = run_patched(ON_TWO_HOSTS, tmp_path, "ascend910b")
    assert done.returncode == 2, done.stdout
    assert done.stdout.count("all_gather_add needs its 2 cards in one host, not in 2") == 1


@pytest.mark.multidevice
def test_two_hosts_serve_on_ascend910_93(tmp_path):
    report = tmp_path / "report.json"
    done = run_patched(ON_TWO_HOSTS, tmp_path, "ascend910_93", "--report", report)
    assert done.returncode == 0, done.stdout
    assert {case["verdict"] for case in json.loads(report.read_text())["cases"]} == {"pass"}


@pytest.mark.multidevice
def test_the_gaps_of_canns_own_build_skip_with_the_reason(tmp_path):
    report = tmp_path / "report.json"
    ids = ["l2_240x256_fp16_a_null", "l2_240x256_fp16_b_null", "l1_37x67_fp32_exact"]
    flags = [word for each in ids for word in ("--case", each)]
    done = run_patched(AS_BUILT_IN, tmp_path, "ascend910b", *flags, "--report", report)
    assert done.returncode == 0, done.stdout
    cases = {case["id"]: case for case in json.loads(report.read_text())["cases"]}
    assert [cases[each]["verdict"] for each in ids] == ["skip", "pass", "skip"]
    assert "CANN's own operator does not check for this mistake" in cases[ids[0]]["reason"]
    assert "before 9.0, dtype must be float16" in cases[ids[2]]["reason"]


@pytest.mark.parametrize(
    ("text", "release"),
    [
        (b"Version=8.5.0-beta.1\nversion_dir=cann\n", (8, 5)),
        (b"required_package_runtime_version=8.5.0\r\nVersion=10.12.1\r\n", (10, 12)),
        (b"Version=\n\xff", None),
    ],
)
def test_the_release_is_read_from_the_operators_package(tmp_path, monkeypatch, text, release):
    install_release(tmp_path, monkeypatch, text)
    assert builtin_release() == release


def test_a_release_that_lacks_the_operator_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("ASCEND_CUSTOM_OPP_PATH", raising=False)
    install_release(tmp_path, monkeypatch, b"Version=8.5.0\n")
    with pytest.raises(UsageError, match=r"has this operator from 9\.0 on, and this is 8\.5"):
        find_provider(find_operator("matmul_allto_all"), "npu")
    with pytest.raises(UsageError, match="built-ins: no header"):
        find_provider(find_operator("matmul_all_reduce"), "npu")
