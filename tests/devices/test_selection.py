import pytest

from comm_ops.build.runtime import runtime_as_cann_install
from comm_ops.declaration import find_operator
from comm_ops.devices import cann, choose_card, choose_device, choose_soc
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    monkeypatch.setattr(cann, "DEVICE_FILES", tmp_path)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    cann.probe_cards.cache_clear()
    yield tmp_path
    cann.probe_cards.cache_clear()


def device_of(op, **options):
    return choose_device(find_operator(op), RunOptions(op=op, **options))


def test_auto_without_a_card():
    assert device_of("all_gather_add") == "sim"
    assert device_of("all_gather_add", soc="cpu") == "cpu"
    assert device_of("all_gather_add", impl="mine.py:add") == "cpu"
    assert device_of("matmul_all_reduce") == "cpu"


def test_auto_stops_when_a_driver_has_no_usable_cann(host):
    (host / "davinci_manager").touch()
    with pytest.raises(UsageError, match=r"has an Ascend driver, but CANN was not found.*set_env"):
        device_of("abs")
    (host / "lib64").mkdir()
    (host / "lib64/libascendcl.so").write_text("not a library")
    with pytest.raises(UsageError, match="did not load"):
        device_of("abs")


def test_auto_takes_the_card_and_its_chip(host, monkeypatch):
    (host / "davinci0").touch()
    monkeypatch.setenv("ASCEND_HOME_PATH", str(runtime_as_cann_install()))
    monkeypatch.setenv("COMM_OPS_SOC", "ascend910b")
    assert device_of("abs") == "npu"
    assert choose_soc("npu", RunOptions(op="abs")) == "ascend910b"
    with pytest.raises(UsageError, match="--soc ascend950, but the card is"):
        choose_soc("npu", RunOptions(op="abs", soc="ascend950"))
    assert choose_card("npu", RunOptions(op="abs", devices=(4, 5)), 1) == 5
    with pytest.raises(UsageError, match="needs card 99"):
        choose_card("npu", RunOptions(op="abs", devices=(99,)), 0)


def test_flags_that_contradict_the_device():
    with pytest.raises(UsageError, match="has no kernel to simulate"):
        device_of("abs", device="sim", impl="unfused")
    with pytest.raises(UsageError, match="--cores picks a simulated chip"):
        device_of("all_gather_add", device="cpu", cores=40)
    with pytest.raises(UsageError, match=r"48 \(Ascend910B1\), 40"):
        choose_soc("sim", RunOptions(op="abs", cores=7))
    with pytest.raises(UsageError, match="names 1 card"):
        choose_card("cpu", RunOptions(op="abs", devices=(0,)), 1)
