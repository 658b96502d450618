"""The C++ examples' own guards, with a plain copy in the place of an operator."""

import subprocess

import pytest

from comm_ops.build.runtime import runtime_as_cann_install
from comm_ops.build.toolchain import Target, build
from comm_ops.packaging.example import EXAMPLE_HEADERS
from comm_ops.packaging.vendor_folder import RUNTIME_LINK_NAMES

# It copies the 10 bytes of x to y, and so many before and after them.
PROGRAM = """
#include <cstring>
#include "comm_ops/extensions.h"
#include "example_ranks.h"
int main(int, char** words) {
  const int before = std::atoi(words[1]), after = std::atoi(words[2]);
  commOpsSetSimulation(std::string(words[3]) == "sim");
  return example::run("aclnnCopy", 1, [&](example::Rank& rank) {
    const example::Values values = example::values(0, 0, {5});
    const example::Tensor x = rank.input({5}, values), y = rank.output({5});
    std::memcpy((char*)y.address - before, (char*)x.address - before, before + 10 + after);
    rank.expect("y", y, values);
  });
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source, home = tmp_path_factory.mktemp("example") / "copy.cpp", runtime_as_cann_install()
    source.write_text(PROGRAM)
    includes = [home / "include", home / "include/aclnn", EXAMPLE_HEADERS]
    flags = [f"-L{home}/lib64", f"-Wl,-rpath,{home}/lib64", *(f"-l{n}" for n in RUNTIME_LINK_NAMES)]
    return build(Target("copy", [source], includes, link_flags=flags, root=source.parent))


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("0 0 cpu", 0, ""),
        ("0 2 cpu", 1, "device_0: the operator wrote up to 2 bytes past the end of y\n"),
        ("2 0 sim", 1, "device_0: the operator wrote up to 2 bytes before the start of y\n"),
        ("0 22 sim", 0, "device_0: warning: the operator wrote up to 22 bytes past the end of y\n"),
        ("0 23 sim", 1, "device_0: the operator wrote up to 23 bytes past the end of y\n"),
    ],
)
def test_a_copy_from_another_guard_is_seen(program, arguments, status, says):
    done = subprocess.run([program, *arguments.split()], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, says)
