import os
import subprocess
import sys

import pytest

from comm_ops.errors import UsageError
from comm_ops.files import require_writable, write_atomically


def test_a_file_is_replaced_whole_through_a_link(tmp_path):
    (tmp_path / "link").symlink_to("deep/real")
    write_atomically(tmp_path / "link", "old")
    write_atomically(tmp_path / "link", "新")
    assert (tmp_path / "link").is_symlink()
    assert os.listdir(tmp_path / "deep") == ["real"]
    assert (tmp_path / "deep/real").read_bytes() == "新".encode()


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    write_atomically(tmp_path / "report", "old")

    def full_disk(*_):
        raise OSError("no space")

    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(OSError, match="no space"):
        write_atomically(tmp_path / "report", "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report": "old"}


def test_an_impossible_path_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="is a folder"):
        require_writable(tmp_path, "--report")
    with pytest.raises(UsageError, match="is not a folder"):
        require_writable(tmp_path / "file/report.json", "--report")


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/stderr", "/dev/fd/1"])
def test_a_log_file_behind_a_standard_stream_keeps_its_text(tmp_path, name):
    script = (
        "from comm_ops.files import write_atomically; print('before', flush=True); "
        f"write_atomically({name!r}, 'report\\n'); print('after')"
    )
    with (tmp_path / "log").open("w") as log:
        subprocess.run([sys.executable, "-c", script], stdout=log, stderr=log, check=True)
    assert (tmp_path / "log").read_text() == "before\nreport\nafter\n"
