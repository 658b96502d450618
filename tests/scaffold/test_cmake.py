"""The reader of CMake files, against CMake itself."""

import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comm_ops.scaffold.cmake import Reader

SET_UP = r"""
set(ON_VAR ON)
set(ZERO 0)
set(UNIT "ascend910b")  # a comment (with a bracket
set(UNITS ascend910b "ascend950;kirin")
set(NAME UNIT)
#[[ a long
comment ]]
list(APPEND UNITS more)
list(REMOVE_ITEM UNITS kirin)
get_filename_component(ABOVE /a/b/c DIRECTORY)
"""
TESTS = [
    *("ON_VAR", "ZERO", "UNSET", "1", "FALSE", '"ON_VAR"', "DEFINED ZERO", "DEFINED UNSET"),
    *('UNIT STREQUAL "ascend910b"', '"${${NAME}}x" STREQUAL "x"', 'UNIT MATCHES "^ascend9[15]0"'),
    *("UNIT IN_LIST UNITS", '"kirin" IN_LIST UNITS', "EXISTS /", "EXISTS /not/there", "TARGET t"),
]


def condition(rng, depth=0):
    if depth > 2 or rng.random() < 0.3:
        return rng.choice(["", "NOT "]) + rng.choice(TESTS)
    joined = f"{condition(rng, depth + 1)} {rng.choice(['AND', 'OR'])} {condition(rng, depth + 1)}"
    return rng.choice(["{}", "({})", "NOT ({})"]).format(joined)


def calls_in(folder, text):
    (folder / "CMakeLists.txt").write_text(text, encoding="utf-8", errors="replace")
    reader = Reader({})
    reader.read_folder(folder)
    reader.read_functions()
    return reader.calls


def test_it_reaches_the_commands_that_cmake_reaches(tmp_path):
    rng = random.Random(1)
    text = "cmake_minimum_required(VERSION 3.19)" + SET_UP
    for n in range(200):
        text += f"IF ({condition(rng)})\nmessage(a{n})\nelseif({condition(rng)})\n"
        text += f"if(ZERO)\nelse()\nmessage(b{n})\nendif()\nelse()\nmessage(c{n})\nENDIF()\n"
    text += 'foreach(U IN LISTS UNITS)\nmessage("${U} ${ABOVE}" -D${U}=\\"1\\" [=[ ${U}]=])\n'
    text += "endforeach()\nreturn()\nmessage(never)\n"
    ours = ["".join(call.arguments) for call in calls_in(tmp_path, text) if call.name == "message"]
    done = subprocess.run(
        ["cmake", "-P", tmp_path / "CMakeLists.txt"], capture_output=True, text=True
    )
    assert ours == done.stderr.splitlines() and len(ours) == 203


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("$<$<BOOL:OFF>:A> $<$<NOT:$<BOOL:>>:B> $<BUILD_INTERFACE:C>", ["B", "C"]),
        ('NAME="a b" "" x;y', ['NAME="a b"', "", "x", "y"]),
    ],
)
def test_arguments(tmp_path, written, meant):
    assert calls_in(tmp_path, f"command({written})")[0].arguments == meant


PIECES = ["if", "endif", "else", "foreach", "function", "set", "list", "include", "(", ")", '"']
PIECES += [
    "CMakeLists.txt",
    "${",
    "}",
    "$<",
    ">",
    " a ",
    " AND ",
    "\n",
    "#",
    "[[",
    "\\",
    " APPEND ",
]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_a_broken_file_is_read_as_far_as_it_goes(tmp_path_factory, text):
    calls = calls_in(tmp_path_factory.getbasetemp(), f"first(1)\n{text}")
    assert (calls[0].name, calls[0].arguments) == ("first", ["1"])
