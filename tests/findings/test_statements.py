import pytest

from comm_ops.findings.statements import Statements

SOURCE = """\
#include "kernel_operator.h"
namespace mine {
/* A brace in a comment: { */
template <typename T, bool kFast = (sizeof(T) > 2)>
class alignas(8) Kernel {
 public:
  __aicore__ inline Kernel(int n) : n_(n) { Start(); }
  __aicore__ inline void Run();
};

template <TYPES>
__aicore__ inline void Kernel<TYPE_NAMES>::Run()
{
  printf("} // %d", 1'000);
#if FAST
  if (a) {
#else
  if (b) {
#endif
    Load(x,  // why
         y);
    Wait();
  }
  Store();
  Wait();
}
}

extern "C" __global__ __aicore__ void entry(GM_ADDR x) {
  auto twice = [&](int n) {
    Wait();
  };
}
"""


def line_of(source, text):
    return source[: source.index(text)].count("\n") + 1


def found_again(line, edited):
    statements = Statements(SOURCE)
    landmark = statements.landmark("kernel.h", statements.at(line))
    return [each.first_line for each in Statements(edited).find(landmark)]


@pytest.mark.parametrize(
    ("text", "function", "code"),
    [
        ("Start();", "Kernel::Kernel", None),
        ("printf", "Kernel::Run", """printf("} // %d", 1'000);"""),
        ("Load(", "Kernel::Run", "Load(x, y);"),
        ("  y);", "Kernel::Run", "Load(x, y);"),
        ("Store();", "Kernel::Run", "Store();"),
        ("Wait();\n  };", "entry", "Wait();"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_line_belongs_to_a_statement_of_a_function(text, function, code, newline):
    statement = Statements(SOURCE.replace("\n", newline)).at(line_of(SOURCE, text))
    assert statement.function == function
    assert code in (None, statement.code)


SECOND_WAIT = line_of(SOURCE, "Store();") + 1


@pytest.mark.parametrize(
    ("old", "new", "moves_by"),
    [
        ("namespace mine {", "void Other() {\n  Wait();\n}\nnamespace renamed {", 3),
        ("Store();", "Store(2);", 0),
        ("  printf", "  Wait();\n  printf", 1),
        ("    Wait();\n  }\n", "  }\n", -1),
    ],
    ids=["another function", "the line before", "a twin comes", "a twin goes"],
)
def test_one_of_identical_statements_is_found_after_an_edit(old, new, moves_by):
    assert found_again(SECOND_WAIT, SOURCE.replace(old, new, 1)) == [SECOND_WAIT + moves_by]


def test_its_twin_does_not_stand_in_for_a_statement_that_is_gone():
    assert found_again(SECOND_WAIT, SOURCE.replace("Store();\n  Wait();", "Store();")) == []


def test_twins_that_cannot_be_told_apart_are_all_returned():
    edited = SOURCE.replace("Store();", "Wait();\n  Flush();")
    assert len(found_again(SECOND_WAIT, edited)) == 3
