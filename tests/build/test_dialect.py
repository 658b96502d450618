"""The rewrite of CANN's dialect: what it changes, what it leaves, and that every line holds."""

import dataclasses
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sim_bench import launch, marked_line
from support.small_builds import RETURNS_VALUE, defining, value_of, write

from comm_ops.build.dialect.rules import needs_rewrite, rewrite_dialect
from comm_ops.build.dialect.unit import Unit
from comm_ops.build.sim_errors import find_gaps
from comm_ops.build.toolchain import Source, Target, build

FORMS = Path(__file__).with_name("dialect_forms.cpp")
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)
GAPS = st.sampled_from(
    [" ", "\n", "\n\n\t", '\n# 40 "b.h"\n', '\n# 7 "a.h" 3 4\n', "\n#pragma x\n"]
)
TO_REWRITE = [
    "inline [ aicore ] void f ( ) ;",
    "[ host , aicore ] int g ( ) ;",
    "struct A { template < int N = 1 > A f ( int = 0 ) ; template < > A f < 2 > ( int ) ; } ;",
    "struct B { template < class T > struct C ; template < > struct C < D < int > > { } ; } ;",
    "struct E { constexpr E ( ) : a { } { b [ 0 ] = 1 ; } int a , b [ 1 ] ; } ;",
    "template < class T , T > struct L ; template < class T , int N > struct M < L < T , N > > ;",
]
TO_LEAVE = [
    "struct F { constexpr F ( ) : a ( 1 ) { a = 2 ; b = 3 ; } int a , b = 0 ; G c ; } ;",
    "struct H { constexpr decltype ( auto ) at ( ) { return a [ 0 ] ; } int a [ 1 ] ; } ;",
    "union U { constexpr U ( ) : a ( ) { b = 1 ; } int a , b ; } ;",
    "template < class T , T > struct P ; template < int N > struct Q < P < int , N > > ;",
    "x = a [ host ] + b [ aicore ] ;",
    "auto f = [ host , aicore ] ( ) { } ;",
    "auto [ host , aicore ] = pair ;",
    "int table [ host ] __attribute__ ( ( aligned ) ) ;",
    "namespace n { template < > void f < 2 > ( ) { } }",
    'extern "C++" { template < > struct C < int > { } ; }',
    r"""s = "inline[aicore]void\"{" ; c = '"' ; n = 1'000 ;""",
    'r = R"x(")"\ninline[aicore]void{)x" ;',
    "/*inline[aicore]void\n{*/ é = \udcff ;",
    "\n#\t1\n#pragma\tinline[aicore]void\n",
]


@st.composite
def programs(draw, statements):
    """With any white space or line marker between the tokens, and a named token after each."""
    chosen = draw(st.lists(st.sampled_from(statements), min_size=1, max_size=5))
    words = " ".join(f"{each} mark_{i} ;" for i, each in enumerate(chosen)).split(" ")
    return '# 1 "a.h"\n' + "".join(word + draw(GAPS) for word in words)


def rewritten(text):
    unit = Unit(text)
    rewrite_dialect(unit)
    assert not unit.errors
    return os.fsdecode(unit.rewritten())


def places(text):
    unit = Unit(text)
    kept = (i for i, token in enumerate(unit.tokens) if token.startswith("mark_") or token == "}")
    return [(unit.tokens[index], unit.place(index)) for index in kept]


@SEEDED
@given(programs(TO_REWRITE + TO_LEAVE))
def test_no_token_changes_its_line_and_one_rewrite_is_enough(text):
    after = rewritten(text)
    assert places(after) == places(text) and after.count("\n") == text.count("\n")
    assert not needs_rewrite(after)


@SEEDED
@given(programs(TO_REWRITE))
def test_the_dialect_is_found_however_it_is_spaced(text):
    after = " ".join(Unit(rewritten(text)).tokens)
    assert needs_rewrite(text) and "aicore" not in after and "template < >" not in after


@SEEDED
@given(programs(TO_LEAVE), programs(TO_REWRITE))
def test_plain_code_and_system_headers_stay_as_they_are(plain, dialect):
    nested = f'# 1 "/usr/a" 1 3\n# 1 "/usr/b" 1 3\n# 2 "/usr/a" 2 3\n{dialect}\n# 2 "a.h" 2\n'
    for text in (plain, nested + plain):
        assert rewritten(text) == text and not needs_rewrite(text)
    assert needs_rewrite(nested + dialect)


@settings(SEEDED, max_examples=500)
@given(
    st.lists(st.sampled_from([*" ".join(TO_REWRITE).split(), "operator", "[", "\n", '"'])),
    st.data(),
)
def test_broken_code_is_left_to_the_compiler_or_refused(noise, data):
    words = data.draw(st.sampled_from(TO_REWRITE)).split()
    start = data.draw(st.integers(0, len(words)))
    words[start : start + data.draw(st.integers(0, 3))] = noise[:4]
    unit = Unit(" ".join(words))
    rewrite_dialect(unit)
    assert unit.rewritten().count(b"\n") == words.count("\n")


def test_each_form_means_what_it_does_to_the_compiler_of_cann():
    source = Source(FORMS, ["-O0"], rewrites=[rewrite_dialect])
    printed = subprocess.check_output([build(Target("forms", [source], warnings=False))], text=True)
    assert printed == f"done at line {len(FORMS.read_text().splitlines()) - 1}\n"


def gaps_of(folder, files):
    gaps = find_gaps([Source(write(folder, files) / "a.cpp", rewrites=[rewrite_dialect])])
    found = (*gaps.headers, *gaps.names, *gaps.others)
    return [(Path(gap.file).name, gap.line, gap.what) for gap in found]


def test_errors_keep_their_files_and_lines_past_a_missing_header(tmp_path):
    header = (
        "struct A {\ntemplate <int> void f();\ntemplate <\n> [aicore] void f<\n1>() { One(); }};"
    )
    source = '#include "absent.h"\n#include "a.h"\ninline [host,\naicore] void g() {\nTwo(); }'
    assert gaps_of(tmp_path, {"a.h": header.replace("One()", "+One"), "a.cpp": source}) == [
        ("a.cpp", 1, "absent.h"),
        ("a.h", 5, "One"),
        ("a.cpp", 5, "Two"),
    ]


@pytest.mark.parametrize(
    "members",
    [
        "template <class... T> void f();\ntemplate <> void f<int>() {}",
        "template <class T = char> void f(const T&);\ntemplate <> void f(int const&) {}",
        "template <int...> struct f;\ntemplate <> struct f<1> {};",
    ],
)
def test_a_specialisation_that_cannot_be_rewritten_is_refused_at_its_line(tmp_path, members):
    ((file, line, what),) = gaps_of(tmp_path, {"a.cpp": f"struct A {{\n{members}\n}};"})
    assert (file, line) == ("a.cpp", 3) and "does not support this specialisation of f" in what


@pytest.mark.parametrize(
    ("variant", "rule", "marker"), [(0, "uninitialized", "call"), (1, "out-of-bounds", "pointer")]
)
def test_findings_keep_their_lines(variant, rule, marker):
    outcome = launch("dialect.faults", out=np.zeros(8, np.float32), variant=variant)
    assert (rule, marked_line("dialect", marker)) in outcome.at_lines(), outcome.texts


@dataclasses.dataclass(frozen=True)
class Adding:
    amount: int

    def __call__(self, unit):
        unit.insert(next(unit.find("return")) + 1, f"{self.amount} +")


def test_the_cache_tells_rewrites_apart_and_follows_headers(tmp_path):
    def value(*rewrites):
        return value_of(Target("libvalue.so", [Source(tmp_path / "a.cpp", rewrites=rewrites)]))

    write(tmp_path, {"a.cpp": f'#include "a.h"\n{RETURNS_VALUE}', "a.h": defining(1)})
    assert [value(), value(Adding(10)), value(Adding(20), rewrite_dialect)] == [1, 11, 21]
    write(tmp_path, {"a.h": defining(2)})
    assert value(Adding(10)) == 12
