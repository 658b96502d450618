import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mutations import mutations_of, seeded

from comm_ops.errors import UsageError
from comm_ops.findings.entries import add_entries, read_entries
from comm_ops.results import Landmark, Sighting

SAMPLE = '''\
format = 1

# Ours.
[[finding]]  # the first
rule = "leak"
reason = """Freed at the end.
[[finding]]"""
file = "a.h"
code = "A();"

[[finding]]
rule = "race-between-cores"
reason = "两个核写入相同的值"
file = "b.h"
code = "B();"

[[finding.other]]
file = "c.h"
code = "C();"
'''


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("entries") / "accepted-findings.toml"


def sighting(*codes, text="error [leak]"):
    marks = [Landmark(file="k.h", function="F", code=code, after="") for code in codes]
    return Sighting("leak", text, marks, "op --soc ascend910b")


@pytest.mark.parametrize(
    "saved",
    [SAMPLE, "\ufeff" + SAMPLE.replace("\n", "\r\n"), SAMPLE.rstrip()],
    ids=["plain", "Windows", "no last newline"],
)
def test_adding_keeps_the_text_and_adds_each_finding_once(path, saved):
    path.write_bytes(saved.encode())
    new = [sighting("X();", "Y();"), sighting("Y();", "X();"), sighting("X();")]
    lines = add_entries(path, new)
    assert len(lines) == 2 and add_entries(path, new) == []
    assert [entry.line for entry in read_entries(path)] == [4, 11, *lines]
    text = path.read_bytes().decode()
    assert text.startswith(saved.removeprefix("\ufeff"))
    assert text.count("\r\n") in (0, text.count("\n"))


def test_jobs_that_end_together_keep_each_others_entries(tmp_path):
    path = tmp_path / "accepted-findings.toml"
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: add_entries(path, [sighting(f"F({n});")]), range(6)))
    codes = {entry.landmarks[0].code for entry in read_entries(path)}
    assert codes == {f"F({n});" for n in range(6)}


@pytest.mark.parametrize("reason", [None, "", " \\t"])
def test_what_is_no_reason(path, reason):
    line = "" if reason is None else f'reason = "{reason}"'
    path.write_text(SAMPLE.replace('reason = "两个核写入相同的值"', line), "utf-8")
    assert [bool(entry.reason) for entry in read_entries(path)] == [True, False]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "", ":1: the file must start with `format = 1`"),
        ("format = 1", "\nformat = 2", ":2: the file has format 2, and we read 1; upgrade"),
        ('"b.h"', "b.h", ":14: this is not valid TOML"),
        ('"b.h"', '"b.h"\nfile = "d.h"', ":15: this is not valid TOML"),
        ('"b.h"', '"/home/me/b.h"', ":14: file must be a relative path"),
        ('"c.h"', '"/home/me/c.h"', ":18: file must be a relative path"),
        ('"C();"', "3", ":19: code must be text in quotes"),
        ('code = "B();"', "", ":11: this entry has no code"),
        ('code = "C();"', "", ":17: this entry has no code"),
        ('code = "B();"', 'code = "B();"\noccurrence = 2', ":16: occurrence must be from 1"),
        ("[[finding]]  #", "[[findings]]  #", ":4: unknown key 'findings'"),
        ("[[finding.other]]", "[finding.other]", ":17: other must be a [[finding.other]] table"),
    ],
)
def test_a_mistake_is_reported_at_its_line(path, old, new, message):
    path.write_text(SAMPLE.replace(old, new), "utf-8")
    with pytest.raises(UsageError) as refusal:
        read_entries(path)
    assert f"{path}{message}" in str(refusal.value)


def test_another_encoding_is_refused_at_its_line(path):
    path.write_text(SAMPLE, "gbk")
    with pytest.raises(UsageError, match=":13: this is not UTF-8"):
        read_entries(path)


@seeded(60)
@given(text=st.text(min_size=1).filter(str.strip))
def test_any_code_is_read_back_as_it_was(path, text):
    path.unlink(missing_ok=True)
    add_entries(path, [sighting(text, text=text)])
    assert read_entries(path)[0].landmarks[0].code == text


@seeded(200)
@given(content=mutations_of(SAMPLE.encode()))
def test_a_damaged_file_gives_entries_or_names_a_line(path, content):
    path.write_bytes(content)
    with contextlib.suppress(UsageError):
        assert all(entry.rule and entry.landmarks for entry in read_entries(path))
        return
    with pytest.raises(UsageError, match=r"\.toml:\d+: "):
        read_entries(path)
