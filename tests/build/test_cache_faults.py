"""Damage, copies, the size limit, killed builds and full disks."""

import json
import logging
import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
from support.packages import CHECKOUT, execute
from support.small_builds import (
    RETURNS_VALUE,
    defining,
    output_of,
    python_with,
    script,
    target_in,
    write,
)

from comm_ops.build.cache import cache_root, cached_folder, digest, generated_folder
from comm_ops.build.cache_place import size_limit
from comm_ops.build.cache_space import entries
from comm_ops.build.compiler import BuildError
from comm_ops.build.toolchain import Source, Target, build
from comm_ops.errors import UsageError

MEBIBYTE = 1 << 20
ADOPTED = CHECKOUT / "tests/scaffold/checkout/math/scaled"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMM_OPS_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("COMM_OPS_CACHE_LIMIT", raising=False)
    return tmp_path / "cache"


def program():
    """It returns 7, through two libraries, a precompiled header and a large set of headers."""
    headers = generated_folder({f"h{n}.h": defining(n) for n in range(201)})
    folder = generated_folder(
        {
            "a.cpp": '#include "h7.h"\n' + RETURNS_VALUE,
            "b.cpp": 'extern "C" int value(); int middle() { return value(); }',
            "main.cpp": "int middle(); int main() { return middle(); }",
        }
    )
    inner = build(Target("liba.so", [Source(folder / "a.cpp", (), [headers], ["climits"])]))
    outer = build(Target("libb.so", [folder / "b.cpp"], libraries=[inner]))
    return build(Target("main", [folder / "main.cpp"], libraries=[outer]))


def status_of(path):
    return subprocess.run([path]).returncode


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())


def altered(content):
    """Most often it is still valid, as code or as JSON."""
    return content.replace(b"7", b"8") if b"7" in content else content + b"8"


def rewriting(change):
    return lambda path: path.is_symlink() or path.write_bytes(change(path.read_bytes()))


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "truncated": rewriting(lambda content: content[: len(content) // 2]),
    "zeroed": rewriting(lambda content: bytes(len(content))),
    "altered": rewriting(altered),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "no mode": lambda path: path.is_symlink() or path.chmod(0o644),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_repaired(damage):
    first, root = program(), cache_root()
    # Each round also takes away what would spare the build from reading the damaged files.
    for damaged, removed in (
        (["binaries/*/[!.]*", "hashes/*", "usage"], []),
        (["objects/*/[!.]*"], ["binaries"]),
        (["generated/*/*", "listings/*/*", "*/*/.comm-ops-seal"], []),
    ):
        for path in [path for pattern in damaged for path in root.glob(pattern)]:
            DAMAGE[damage](path)
        for kind in removed:
            shutil.rmtree(root / kind)
        assert program() == first
        assert status_of(first) == 7


def test_an_entry_under_another_key_is_not_taken():
    def entry(text):
        return cached_folder("opdef", digest(text), lambda f: (f / "text").write_text(text))

    one, two = entry("one"), entry("two")
    shutil.rmtree(two)
    shutil.copytree(one, two)
    assert (entry("two") / "text").read_text() == "two"


def test_a_copy_is_warm_and_stands_alone(tmp_path, cache, monkeypatch, caplog):
    program()
    copy, flat = tmp_path / "deeper/copy", tmp_path / "flat"
    shutil.copytree(cache, copy, symlinks=True)
    shutil.copytree(cache, flat)
    shutil.rmtree(cache)
    for path in files_in(copy):
        assert path.resolve().is_relative_to(copy)
        # A precompiled header has the name of its source, which the compiler never opens.
        names_it = path.suffix != ".gch" and os.fsencode(cache) in path.read_bytes()
        assert not names_it, path
    with caplog.at_level(logging.INFO):
        monkeypatch.setenv("COMM_OPS_CACHE", str(copy))
        assert status_of(program()) == 7
        assert not caplog.text
        monkeypatch.setenv("COMM_OPS_CACHE", str(flat))
        assert status_of(program()) == 7
        assert "compiling" not in caplog.text
        source = generated_folder({"m.cpp": "int main() { return CHAR_BIT; }"}) / "m.cpp"
        assert status_of(build(Target("m", [Source(source, (), (), ["climits"])]))) == 8
        assert caplog.text.count("compiling") == 1
    assert not cache.exists()


def using(*names):
    """Code that uses an entry of a mebibyte for each name."""
    return f"for name in {names}: generated_folder({{name: 'x' * {MEBIBYTE}}})\n"


def names_in_cache():
    return "".join(sorted(path.name for path in cache_root().glob("generated/*/?")))


def test_the_entries_unused_for_longest_go_first(monkeypatch):
    monkeypatch.setenv("COMM_OPS_CACHE_LIMIT", "4.5M")
    for names in ("a", "b", "cd", "a"):
        output_of(using(*names))
    assert names_in_cache() == "abcd"
    output_of(using("e"))
    assert names_in_cache() in ("ace", "ade")
    assert sum(entry.size for entry in entries()) <= size_limit()


def test_what_a_running_process_uses_stays(monkeypatch):
    monkeypatch.setenv("COMM_OPS_CACHE_LIMIT", "1K")
    running = python_with(using("a") + "print(flush=True); input()")
    running.stdout.readline()
    output_of(using("b"))
    output_of(using("c", "d"))
    assert names_in_cache() == "acd"
    assert "Kept 1.0 MiB in 1 entry" in command("clean")
    assert names_in_cache() == "a"
    running.kill()
    running.communicate()
    output_of(using("e"))
    assert names_in_cache() == "e"


def test_concurrent_builds_survive_a_limit_of_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("COMM_OPS_CACHE_LIMIT", "1")
    root = write(tmp_path / "p", {"a.cpp": RETURNS_VALUE})
    targets = [target_in(root, flags=[f"-DVALUE={value}"]) for value in (1, 2, 1, 3)]
    code = "import ctypes; print(ctypes.CDLL(build({!r})).value())"
    builds = [python_with(code.format(target)) for target in targets]
    command("clean")
    assert [each.communicate() for each in builds] == [(f"{n}\n", "") for n in (1, 2, 1, 3)]


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("", 10 << 30),
        ("0", None),
        ("512", 512),
        (" 1.5 GiB", 3 << 29),
        ("20mb", 20 << 20),
        ("2Gi", 2 << 30),
    ],
)
def test_the_limit_is_a_size(monkeypatch, text, size):
    monkeypatch.setenv("COMM_OPS_CACHE_LIMIT", text)
    assert size_limit() == size


@pytest.mark.parametrize("text", ["-1", "much", "1e9", "5X", "1,5G"])
def test_a_bad_limit_is_refused(monkeypatch, text):
    monkeypatch.setenv("COMM_OPS_CACHE_LIMIT", text)
    with pytest.raises(UsageError, match="COMM_OPS_CACHE_LIMIT"):
        generated_folder({"a": ""})


def command(action):
    words = [sys.executable, "-m", "comm_ops", "cache", action]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_clean_removes_ours_of_every_version_and_nothing_else(tmp_path, cache):
    assert f"place  {cache}\nsize   0 B in 0 entries\nlimit  10.0 GiB" in command("info")
    assert not cache.exists()
    key = digest("any")
    theirs = ["notes", "v1/api.md", "v1/tmp/draft", "v2/generated/api.h", f"v2/data/{key}/rows"]
    write(cache, dict.fromkeys(theirs, "theirs"))
    earlier = [f"objects/{key}/a.o", f"locks/generated-{key}", "tmp/tmpab12cd_4/entry/a.o"]
    write(cache / "v1", dict.fromkeys(earlier, "x" * MEBIBYTE))
    (cache / "v1/objects" / key / "link").symlink_to(write(tmp_path / "linked", {"file": ""}))
    output_of(using("a"))
    info = command("info")
    assert "size   4.0 MiB in 4 entries" in info
    assert "earlier comm-ops left 3.0 MiB" in info
    assert command("clean") == f"Removed 4.0 MiB in 4 entries from {cache}.\n"
    assert files_in(cache) == sorted(cache / name for name in theirs)
    assert (tmp_path / "linked/file").exists()


def test_the_next_process_removes_what_a_killed_build_left(tmp_path, cache, monkeypatch):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    # The compiler has written its temporary file when it calls the assembler.
    os.mkfifo(reached := tmp_path / "reached")
    script(tmp_path / "programs/as", f"echo > {reached}; exec sleep 600")
    target = target_in(write(tmp_path / "p", {"a.cpp": defining(1) + RETURNS_VALUE}))
    code = "from comm_ops.build.cache_users import scratch_folder_in\n"
    code += f"with scratch_folder_in({temporary!r}): build({target!r})"
    stalling = os.environ | {"COMPILER_PATH": str(tmp_path / "programs")}
    building = python_with(code, env=stalling, start_new_session=True)
    try:
        reached.read_text()
        output_of(using("a"))
        assert list(cache.glob("v2/tmp/*/*.s"))
        assert len(list(cache.glob("v2/locks/*"))) == len(list(temporary.iterdir())) == 1
    finally:
        os.killpg(building.pid, signal.SIGKILL)
        building.communicate()
    output_of(using("a"))
    assert [*cache.glob("v2/tmp/*"), *cache.glob("v2/locks/*"), *temporary.iterdir()] == []
    assert len(list(cache.glob("v2/leases/*"))) == 1


FILLING = """
import ctypes, errno, os, resource
from comm_ops.errors import DiskFull
refusals = 0
for room in range(0, 1 << 20, {step}):
    {leave_room}
    try:
        library = build({target!r})
        break
    except DiskFull as error:
        assert str(error).startswith("cannot write the build cache {cache}: "), error
        assert "\\n" not in str(error), error
        refusals += 1
{leave_none}
assert build({target!r}) == library
print(refusals > 3, ctypes.CDLL(library).value())
"""


def on_a_small_disk(cache, size):
    """The start of a command whose cache has that much room."""
    cache.mkdir()
    mount = f'mount -t tmpfs -o size={size} none "{cache}" && exec "$@"'
    mounted = ["unshare", "-rm", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"]).returncode:
        pytest.skip("a small file system needs user namespaces")
    return mounted


@pytest.mark.parametrize(
    "words",
    [
        pytest.param(
            "run all_gather_add --device=cpu --nproc=2 --launcher=mpi --report=r.json",
            marks=pytest.mark.multidevice,
        ),
        "build --pkg --soc=cpu --ops=all_gather_add",
        f"check all_gather_add --project={shlex.quote(str(CHECKOUT))}",
        f"new scaled --project=p --from={shlex.quote(str(ADOPTED))}",
    ],
    ids=lambda words: words.split()[0],
)
def test_a_command_on_a_full_disk_says_so_once_and_blames_no_one(tmp_path, cache, words):
    command = [*on_a_small_disk(cache, "32k"), sys.executable, "-m", "comm_ops"]
    done = execute([*command, *shlex.split(words)], os.environ, cwd=tmp_path)
    assert done.returncode == 2 and "Traceback" not in done.stdout, done.stdout
    assert done.stdout.count(f"cannot write the build cache {cache}: No space left") == 1
    if "--report" in words:
        report = json.loads((tmp_path / "r.json").read_text())
        assert (report["verdict"], report["culprits"]) == ("error", [])
    assert not list(tmp_path.rglob("op.py"))


def test_a_full_disk_is_named_at_every_step_and_spoils_nothing(tmp_path, cache):
    mounted = on_a_small_disk(cache, "1m")
    filler = f"open('{cache}/filler', 'wb')"
    free = f"os.statvfs('{cache}').f_bavail * 4096"
    fill = f"f = {filler}; f.write(bytes({free} - room)); f.close()"
    target = target_in(write(tmp_path / "p", {"a.cpp": defining(5) + RETURNS_VALUE}))
    code = FILLING.format(
        step=4096, leave_room=fill, leave_none=f"room = 0; {fill}", target=target, cache=cache
    )
    assert output_of(code, under=mounted) == "True 5"


def test_a_limit_on_file_size_is_named_too(tmp_path, cache):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, ({}, resource.RLIM_INFINITY))"
    target = target_in(write(tmp_path / "p", {"a.cpp": defining(5) + RETURNS_VALUE}))
    code = FILLING.format(
        step=2000,
        leave_room=limit.format("room"),
        leave_none=limit.format(0),
        target=target,
        cache=cache,
    )
    assert output_of(code) == "True 5"


def test_a_source_that_speaks_of_a_full_disk_is_still_at_fault(tmp_path):
    source = 'static_assert(false, "No space left on device");\n#error No space left on device\n'
    with pytest.raises(BuildError):
        build(target_in(write(tmp_path / "p", {"a.cpp": source})))
