import pytest

from comm_ops.errors import UsageError
from comm_ops.options import read_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [("repeat", 0), ("schedules", 0), ("standard", "alclose"), ("cases", ""), ("report", "")],
)
def test_a_bad_setting_is_refused(name, value):
    with pytest.raises(UsageError, match=f"argument --{name}"):
        read_settings({name: value})


def test_settings_come_back_as_the_command_line_gives_them():
    same = {"op": "abs", "shape": (4, 8), "devices": (1, 0), "sanitize": False, "schedule_seed": 3}
    read = read_settings({**same, "level": "L1", "dtype": "fp16", "soc": None})
    assert read == {**same, "level": "l1", "dtype": "float16"}
