"""The command line reaches the command, and the command's status reaches the caller."""

import pytest

from harness.caller import Outcome


@pytest.mark.core
def test_script_runs_from_the_current_directory(caller):
    caller.write("data.txt", "hello")
    caller.write("script.py", "print(open('data.txt').read())")
    assert caller.run("--", "python3", "script.py") == Outcome(0, "hello\n", "")


def test_successful_run_adds_nothing_to_either_stream(caller):
    outcome = caller.sh("echo out; echo err >&2; touch changed")
    assert outcome == Outcome(0, "out\n", "err\n")


@pytest.mark.core
def test_arguments_arrive_byte_for_byte(caller):
    words = [b"a!b", b"x y", b"", b"$HOME", b"*", b"--json", b"--", b"[a,b]", b"a\nb", b"\xff\\"]
    printed = caller.run("--", "printf", r"%s\0", *words).output
    assert printed.encode(errors="surrogateescape").split(b"\0")[:-1] == words


def test_options_end_at_the_first_word_of_the_command(caller):
    outcome = caller.run("--timeout", "1h", "printf", "%s ", "--json", "-e", "--", "--help")
    assert outcome.output == "--json -e -- --help "


def test_long_command_line_arrives_whole(caller):
    assert caller.run("--", "sh", "-c", "echo $#", "sh", *range(20_000)).output == "20000"


@pytest.mark.parametrize("status", [pytest.param(3, marks=pytest.mark.core), 1, 125, 127, 255])
def test_exit_status_is_the_commands_own(caller, status):
    assert caller.sh(f"exit {status}") == Outcome(status, "", "")


@pytest.mark.parametrize(
    ("name", "status"),
    [pytest.param("ABRT", 134, marks=pytest.mark.core), ("KILL", 137), ("SEGV", 139)],
)
def test_death_by_signal_gives_128_plus_its_number(caller, name, status):
    assert caller.sh(f"ulimit -c 0; kill -{name} $$").status == status


def test_orphan_status_does_not_replace_the_commands(caller):
    script = """
        orphan=$(sh -c '(sleep 0.05; exit 9) >/dev/null & echo $!')
        while test -e /proc/$orphan; do sleep 0.01; done
        exit 4
    """
    assert caller.sh(script).status == 4


def test_command_is_found_on_a_relative_path_entry(caller):
    caller.write_script("tools/greet", "echo hello")
    caller.env["PATH"] += ":tools"
    assert caller.run("--", "greet").output == "hello"


def test_file_that_is_not_executable_does_not_shadow_a_later_one(caller):
    caller.write("tools/echo", "not a program")
    caller.prepend_to_path(caller.workspace / "tools")
    assert caller.run("--", "echo", "hello").output == "hello"


def test_sandtrap_runs_with_an_empty_environment(caller):
    assert caller.run("--", "echo", "hello", env={}).output == "hello"


def test_umask_is_the_callers(caller):
    assert caller.sh("umask; ls /etc/passwd", umask=0o077).lines == ["0077", "/etc/passwd"]


@pytest.mark.parametrize(
    ("arguments", "facts"),
    [(["--help"], ["run", "profile"]), (["run", "--help"], ["--workspace-mode", "--ro", "--json"])],
    ids=["top", "run"],
)
def test_help_goes_to_stdout(caller, arguments, facts):
    text = caller.sandtrap(*arguments).output
    assert [fact for fact in facts if fact not in text] == []
