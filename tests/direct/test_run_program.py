"""`comm-ops run -- PROGRAM`: one verdict for a command, with the project's accepted findings."""

import os
import signal
import subprocess
import sys

import pytest

from comm_ops.cli import run as run_command
from comm_ops.cli.main import Parser, main
from comm_ops.job.journal import FOLDER_VARIABLE, read_journals
from comm_ops.job.processes import find_process

RUN = [sys.executable, "-m", "comm_ops", "run"]


@pytest.fixture
def run(program, tmp_path):
    """Runs a script in which $0 is the program, and gives the status and the output."""

    def run(script, *flags):
        command = [*RUN, *flags, "--", "sh", "-c", script, program]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240)
        return done.returncode, done.stdout + done.stderr

    return run


def test_findings_of_all_processes_are_accepted_by_the_projects_file(run, tmp_path):
    script = "$0 leaves_a_flag & $0 leaves_a_flag & $0 fetched_early; wait"
    status, output = run(script, "--accept-findings")
    assert status == 1
    assert output.count("error [unpaired-flag]") == 1
    assert "error [missing-synchronization]" in output
    assert "added 2 findings" in output
    file = tmp_path / "accepted-findings.toml"
    assert 'file = "kinds.asc"' in file.read_text()
    file.write_text(file.read_text().replace("TODO", "Known"))

    status, output = run(script)
    assert status == 0
    assert output.count("launches: 2") == 2
    assert output.endswith("PASS on sim: 5 kernels launched by 3 processes; 2 accepted findings\n")
    status, output = run(script, "--strict")
    assert (status, output.count("accepts it, but --strict fails")) == (1, 2)
    status, output = run("$0 leaves_a_flag; $0 race")
    assert (status, output.count("error [")) == (1, 1)
    (tmp_path / "other").mkdir()
    assert run("$0 leaves_a_flag", "--project", "other")[0] == 1


def test_a_bare_program_drops_its_next_launch_and_names_the_command(program, tmp_path):
    # So does one that outlives the command, whose folder is then gone.
    variables = os.environ | {FOLDER_VARIABLE: str(tmp_path / "gone")}
    command = [program, "leaves_a_flag"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, env=variables)
    assert done.returncode == 3
    assert "launches: 2" not in done.stdout
    assert "comm-ops run --accept-findings -- PROGRAM" in done.stderr


@pytest.mark.parametrize(
    ("script", "expected", "words"),
    [
        ("$0 sound; exit 7", 7, "the command ended with status 7"),
        ("$0 deadlock; true", 3, "fatal [deadlock]"),
        ("$0 no_blocks; true", 3, "was not launched: the number of blocks is 0"),
        ("$0 host_calls_a_core_s_function; true", 3, "host code calls Half"),
        ("$0 fails_after_a_launch; true", 3, "ended with status 5"),
        ("$0 jump_to_the_next_block", 3, "fatal [out-of-bounds]"),
        ("$0 chip", 2, "launched no simulated kernel"),
    ],
)
def test_what_never_passes(run, tmp_path, script, expected, words):
    status, output = run(script, "--accept-findings")
    assert (status, "FAIL on sim" in output) == (expected, True)
    assert words in output
    assert not (tmp_path / "accepted-findings.toml").exists()


def test_a_crash_loses_no_finding(run):
    status, output = run("$0 is_killed_after_a_launch; true")
    assert status == 1
    assert "error [unpaired-flag]" in output
    assert "warning: a process crashed, was killed" in output


def test_only_strict_fails_on_a_warning(run):
    status, output = run("$0 garbage_on_the_host; COMM_OPS_SANITIZE=0 $0 race")
    assert (status, "warning: [uninitialized]" in output) == (0, True)
    assert "without the sanitizer" in output
    assert run("$0 garbage_on_the_host", "--strict")[0] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_all_that_the_command_started(program, tmp_path, number):
    script = "$0 race >/dev/null; trap 'exit 0' TERM; sleep 600 & echo $!; wait"
    command = [*RUN, "--", "sh", "-c", script, program]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as job:
        sleeper = find_process(int(job.stdout.readline()))
        job.send_signal(number)
        output = job.communicate(timeout=60)[0]
    assert job.returncode == 128 + number
    assert "error [race-between-cores]" in output
    assert not sleeper.is_alive()


@pytest.mark.parametrize(
    ("text", "words"), [("", "lost"), ('{"schema": 1, "ev', "lost"), ('{"schema": 2}', "version")]
)
def test_a_journal_that_cannot_be_read_is_a_failure(tmp_path, text, words):
    (tmp_path / "1").write_text(text)
    (journal,) = read_journals(tmp_path)
    assert words in journal.failures[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-- ./missing", "is not a program"),
        ("--nproc 2 -- true", "not --nproc"),
        ("--project missing -- true", "no such folder"),
        ("-- true", "accepted-findings.toml:1"),
    ],
)
def test_bad_usage(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "accepted-findings.toml").write_text("format =")
    assert main(["run", *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_an_operators_name_may_follow_the_dashes():
    parser = Parser()
    run_command.add_arguments(parser)
    arguments = run_command.parse_arguments(parser, ["--nproc", "2", "--", "all_gather_add"])
    assert (arguments.op, arguments.nproc) == ("all_gather_add", 2)
