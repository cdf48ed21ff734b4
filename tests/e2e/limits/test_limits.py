"""`--max-output` and `--disk`, and what a limit says when it is hit."""

import json

import pytest

from harness.caller import Outcome
from harness.waiting import BUILD_DEADLINE, DEADLINE, LONG_SLEEP

DIGITS = "0123456789" * 10


def cut(head, omitted, tail):
    return f"{head}\n[sandtrap: {omitted} bytes omitted]\n{tail}"


def fill(path, size):
    return f"head -c {size} /dev/zero > {path}"


def test_timeout_names_itself(caller):
    outcome = caller.run("--timeout", "100ms", "--", "sleep", LONG_SLEEP)
    assert outcome.status == 124
    assert "--timeout" in outcome.stderr


def test_timeout_that_is_not_reached_changes_nothing(caller):
    assert caller.sh("echo hello", "--timeout", "1h") == Outcome(0, "hello\n", "")


def test_max_output_keeps_head_and_tail_and_lets_the_command_go_on(caller):
    outcome = caller.sh(f"printf {DIGITS}; printf end; exit 3", "--max-output", "20")
    assert (outcome.status, outcome.stdout) == (3, cut("0123456789", 83, "3456789end"))


@pytest.mark.parametrize("size", [19, 20])
def test_output_within_the_cap_is_untouched(caller, size):
    assert caller.sh(f"printf {DIGITS[:size]}", "--max-output", "20").stdout == DIGITS[:size]


def test_one_byte_over_the_output_cap_is_marked(caller):
    outcome = caller.sh(f"printf {DIGITS[:21]}", "--max-output", "20")
    assert outcome.stdout == cut("0123456789", 1, "1234567890")


def test_each_stream_has_its_own_cap_and_the_result_says_which_was_cut(caller):
    result = caller.sh(f"printf {DIGITS} >&2; printf short", "--json", "--max-output", "20").json
    assert (result["stdout"], result["stderr"]) == ("short", cut("0123456789", 80, "0123456789"))
    assert result["truncated"] == {"stdout": False, "stderr": True}
    assert (result["status"], result["limit"]) == ("exited", None)


def test_result_file_says_that_output_was_cut(caller):
    caller.sh(f"printf {DIGITS}", "--max-output", "20", "--result", "result.json")
    result = json.loads((caller.workspace / "result.json").read_text())
    assert result["truncated"] == {"stdout": True, "stderr": False}


def test_result_file_says_that_a_timeout_left_output_undelivered(caller):
    path = caller.elsewhere / "result.json"
    unread = caller.start("--timeout", "500ms", "--max-output", "1G", "--result", path, "--", "yes")
    assert unread.wait(DEADLINE) == 124
    assert json.loads(path.read_text())["truncated"] == {"stdout": True, "stderr": False}


def test_json_caps_output_at_one_mebibyte_by_default(caller):
    result = caller.sh(
        "yes abc | tr -d '\\n' | head -c 50M", "--json", deadline=BUILD_DEADLINE
    ).json
    head, marker, tail = result["stdout"].split("\n")
    assert (len(head), len(tail)) == (512 << 10, 512 << 10)
    assert marker == f"[sandtrap: {49 << 20} bytes omitted]"


def test_max_output_none_lifts_the_default_cap_of_json(caller):
    result = caller.sh("yes | head -c 2M", "--json", "--max-output", "none").json
    assert len(result["stdout"]) == 2 << 20


@pytest.mark.parametrize(
    "directory", [pytest.param("/tmp", marks=pytest.mark.core), "/dev/shm", "$HOME", ".", "/extra"]
)
def test_disk_caps_scratch_space(caller, directory):
    options = ["--json", "--tmpfs", "/extra", "--disk"]
    full = caller.sh(fill(f"{directory}/file", "8M"), *options, "4M")
    assert (full.status, full.json["exit_code"], full.json["limit"]) == (1, 1, "disk")
    roomy = caller.sh(fill(f"{directory}/file", "8M"), *options, "16M")
    assert (roomy.status, roomy.json["limit"]) == (0, None)


def test_disk_caps_all_scratch_space_together(caller):
    script = f"{fill('/tmp/file', '3M')}; echo first; {fill('file', '3M')}"
    outcome = caller.sh(script, "--disk", "4M")
    assert (outcome.status, outcome.stdout) == (1, "first\n")
    assert "No space left" in outcome.stderr
    assert "--disk" in outcome.stderr


def test_command_that_outlives_a_full_disk_keeps_its_own_status(caller):
    result = caller.sh(f"{fill('/tmp/file', '8M')} || true", "--json", "--disk", "4M").json
    assert (result["status"], result["exit_code"], result["limit"]) == ("exited", 0, "disk")
    assert result["enforcement"]["disk"] == "tmpfs"


def test_disk_is_a_share_of_memory_and_a_quarter_by_default(caller):
    program = """
        import os
        disk = os.statvfs("/tmp")
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        print(round(100 * disk.f_blocks * disk.f_frsize / memory))
    """
    assert caller.python(program).output == "25"
    assert caller.python(program, "--disk", "10%").output == "10"
