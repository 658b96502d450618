import json
import os
import shlex
import urllib.parse

import pytest

from comm_ops.doctor.first_run.attachment import write_attachment
from comm_ops.doctor.first_run.secrets import Censor, shown_variables

PRINTED = {
    "plain": lambda text: text,
    "JSON": json.dumps,
    "Python": repr,
    "shell": shlex.quote,
    "URL": lambda text: urllib.parse.quote(os.fsencode(text), safe=""),
    "decoded": lambda text: os.fsencode(text).decode(errors="replace"),
}


@pytest.mark.parametrize("printed", PRINTED)
@pytest.mark.parametrize("name", ["HF_TOKEN", "HCCL_AUTH_KEY", "INNOCENT"])
@pytest.mark.parametrize(
    "value",
    [
        "zqzq-0123",
        "zq'z\"q\\ $zq/zq",
        "zq密码zq密码",
        "zqzq\udcffzqzq",
        "-----BEGIN-----\nzqzqzqzq1\r\n  zqzqzqzq2\n",
    ],
    ids=["plain", "quotes", "Chinese", "bytes", "lines"],
)
def test_a_value_is_hidden_however_it_is_printed(name, value, printed):
    hidden = Censor({name: value}).hide(f"before {PRINTED[printed](value)} after")
    assert "zq" not in hidden
    assert hidden.startswith("before ") and hidden.endswith(" after") and f"<${name}>" in hidden


@pytest.mark.parametrize(
    ("environment", "text"),
    [
        ({"DB_PASS": "zqzq"}, "login with zqzq failed"),
        ({"AUTH": "Bearer zqzqzqzq"}, "the token zqzqzqzq has expired"),
        ({"https_proxy": "http://me:zq%40zq@proxy:80"}, "the password zq@zq is wrong"),
        ({"HCCL_STORE": "tcp://me:zqzq@host"}, "HCCL_STORE=tcp://me:zqzq@host and zqzq"),
        ({"COMM_OPS_EXTRA": "-v --api-key zqzq"}, "COMM_OPS_EXTRA=-v --api-key zqzq"),
        ({"SETTINGS": '{"user": "me", "password": "zqzq"}'}, "tried zqzq"),
        ({"A_KEY": "zq123456", "B_KEY": "3456zqzq"}, "zq123456zqzq"),
        ({}, "GET https://me:zq/z@q@host/simple"),
        ({}, "GET https://host/file?sig=zqzq"),
    ],
)
def test_a_secret_inside_a_longer_value_is_hidden(environment, text):
    assert "zq" not in Censor(environment).hide(text)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ASCEND_LICENSE", "zqzq-0001"),
        ("ASCEND_HUB_LOGIN", "me:zqzq7777"),
        ("COMM_OPS_WEBHOOK", "https://host/zqzq"),
        ("HCCL_PSK", "zqzq"),
        ("SSHPASS", "zqzq"),
    ],
)
def test_a_sites_own_variable_is_hidden_whatever_its_prefix(tmp_path, name, value):
    write_attachment(tmp_path / "file", "", f"{name}={value}", [], {name: value})
    assert "zq" not in (tmp_path / "file").read_text()


def test_a_ci_job_that_is_named_after_what_it_tests_hides_none_of_it(tmp_path):
    environment = {
        "CI_PROJECT_NAME": "comm-ops",
        "CONDA_DEFAULT_ENV": "torch_npu",
        "GITHUB_WORKFLOW": "all_gather_add",
        "PASSWORD_STORE_DIR": str(tmp_path),
        "CI_DEBUG_TOKEN": "true",
    }
    text = f"comm-ops run all_gather_add, with torch_npu in {tmp_path}/lib: true"
    assert Censor(environment).hide(text) == text


def test_what_a_reader_needs_stays(tmp_path):
    environment = {
        "HOME": str(tmp_path),
        "SOC_VERSION": "Ascend910B3",
        "HCCL_SOCKET_IFNAME": "enp189s0f0",
        "OSTYPE": "linux",
        "HCCL_SECRET": "1",
    }
    text = f"{tmp_path}/a.so on Ascend910B3, linux, enp189s0f0: status 1, see https://host/page"
    assert Censor(environment).hide(text) == text
    assert shown_variables(environment) == {"HCCL_SOCKET_IFNAME": "enp189s0f0"}


def test_shortening_a_log_does_not_cut_a_secret_in_two(tmp_path):
    secret = "zq" * 100
    write_attachment(tmp_path / "file", "", secret * 10_000, [], {"A_LONG_NAME_OF_A_KEY": secret})
    text = (tmp_path / "file").read_text()
    assert "characters left out" in text and "zq" not in text
