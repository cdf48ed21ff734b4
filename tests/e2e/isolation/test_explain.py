"""--explain, and what else tells why a command failed."""

import os
import platform
import struct
import sys

import pytest

from harness.caller import require
from harness.client import as_program, client
from harness.dead_mount import DEAD_MOUNT
from harness.explaining import file_hints, mend_by_proposals, profile_of, saved_profile, try_files

once = pytest.mark.only_as("unprivileged")


@pytest.mark.core
def test_report_names_each_wall_with_its_flag(caller, in_every_kind_of_run):
    unseen = caller.write(caller.elsewhere / "data/unseen")
    linked = caller.write(caller.elsewhere / "other/linked")
    read_only = caller.write(caller.elsewhere / "shown/file")
    hidden = caller.write("private")
    caller.symlink("link", linked)
    result = try_files(
        caller,
        *("r", unseen, "r", "link", "r", caller.elsewhere / "absent", "r", "absent"),
        *("r", "private", "w", read_only, "w", "~/.bashrc", "w", "new", "w", "/dev/null"),
        options=["--hide", "private", "--ro", read_only.parent],
    )
    assert file_hints(result) == {
        str(unseen): f"--ro {unseen}",
        str(linked): f"--ro {linked}",
        str(hidden): f"--hide '!{hidden}'",
        str(read_only): f"--rw {read_only}",
    }
    (written,) = (line for line in result["explanation"] if line.startswith("wrote outside"))
    assert written.endswith(": ~/.bashrc")
    filesystem = saved_profile(caller)["filesystem"]
    assert sorted(filesystem["ro"]) == [str(unseen), str(linked), str(read_only.parent)]
    assert filesystem.keys() == {"ro", "hide"}
    assert caller.attempt_read(hidden, "--hide", "private", "--hide", f"!{hidden}") == "ok"


def test_command_sees_the_same_with_and_without_explain(caller):
    there = caller.write(caller.elsewhere / "there")
    script = f"cat {there} {there}-not 2>&1 || ls -A ~/ / 2>&1 || true; touch /usr/x 2>&1 || true"
    explained = caller.sh(script, "--explain")
    assert caller.as_planned(explained.output) == caller.as_planned(caller.sh(script).output)
    assert f"sandtrap: cannot see {there}; allow it with --ro {there}\n" in explained.stderr
    assert "there-not" not in explained.stderr
    assert caller.sh(script, "--explain", "--quiet").stderr == ""


@once
def test_host_is_not_looked_at_while_the_command_runs(caller):
    """The file is on the host only after the command asked for it, and is reported all the same."""
    late = caller.elsewhere / "late"
    script = f"cat {late} 2>&1; read line"
    command = caller.start("--explain", "--", "sh", "-c", script, stdin=-1)
    command.stdout.readline()
    caller.write(late)
    assert f"--ro {late}".encode() in command.communicate(b"\n")[1]


@once
def test_program_that_a_session_lacks_gets_into_the_profile(caller):
    program = caller.write_script(caller.elsewhere / "program", "")
    assert caller.run("-s", "w", "--save-profile", profile_of(caller), "--", program).status == 127
    assert saved_profile(caller)["filesystem"] == {"ro": [str(program)]}


def test_missing_interpreter_of_a_script_is_found(caller):
    interpreter = caller.write_script(caller.elsewhere / "interpreter", "")
    caller.write("script", f"#!{interpreter}\n", mode=0o755)
    mend_by_proposals(caller, ["--", "sh", "-c", "./script"], f"--ro {interpreter}")


@once
def test_running_session_starts_to_observe_and_keeps_its_variables(caller):
    unseen = caller.write(caller.elsewhere / "unseen")
    assert caller.sandtrap("python", "-s", "w", "-c", f"path = {str(unseen)!r}").status == 0
    explain = ["python", "-s", "w", "--json", "--explain", "-c"]
    assert file_hints(caller.sandtrap(*explain, "open(path)").json).keys() == {str(unseen)}
    assert file_hints(caller.sandtrap(*explain, "path").json) == {}

    assert caller.sh("sleep 600 >/dev/null 2>&1 &", "-s", "busy").status == 0
    assert "sandtrap session stop busy" in caller.refusal("-s", "busy", "--explain")


@as_program
def test_client_can_ask_for_an_explanation_and_a_profile():
    import pathlib

    unseen = pathlib.Path("unseen").absolute()
    unseen.touch()
    with client.Sandbox() as box:
        assert box.run(["cat", unseen]).explanation == []
        result = box.run(["cat", unseen], explain=True)
        assert result.denied == [client.Denial("file", str(unseen), f"--ro {unseen}")]
        assert str(unseen) in box.python(f"open('{unseen}')", save_profile="p.toml").explanation[0]
    with client.Sandbox(profile="p.toml") as box:
        assert box.run(["cat", unseen]).ok


@once
def test_report_says_when_nothing_could_be_observed(caller):
    outcome = caller.run("--explain", "--deny-syscall", "sendmsg", "--", "true")
    assert "no file call could be observed" in outcome.stderr


def test_change_to_a_file_that_is_not_shown_is_no_write(caller):
    opened, changed = (caller.write(caller.home / name) for name in ("opened", "changed"))
    program = f"""
        import contextlib, os
        os.chdir("{caller.workspace}")
        for attempt in ("open('../opened', 'r+')", "os.chmod('../changed', 0o600)",
                        "open('../absent', 'r+')"):
            with contextlib.suppress(OSError):
                eval(attempt)
    """
    result = caller.python(program, "--json", "--explain").json
    assert file_hints(result) == {str(file): f"--rw {file}" for file in (opened, changed)}
    assert "wrote outside" not in "".join(result["explanation"])


@once
def test_device_that_is_opened_to_write_gets_its_flag(caller):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("the host has no /dev/fuse")
    result = try_files(caller, "r+", "/dev/fuse")
    assert file_hints(result) == {"/dev/fuse": "--dev-bind /dev/fuse /dev/fuse"}
    assert saved_profile(caller) == {}


@pytest.mark.only_as("root")
def test_directory_that_could_not_be_made_needs_write_access(caller):
    result = caller.run("--json", "--explain", "--", "mkdir", "-p", "/home/new").json
    assert file_hints(result)["/home"] == "--rw /home"


@once
def test_directory_above_the_workspace_is_named_and_not_granted(caller):
    require("make")
    header = caller.write(caller.elsewhere / "common.h")
    makefile = caller.write(caller.elsewhere / "app/Makefile", "VPATH = ..\nall: common.h\n")
    save = ["--json", "--save-profile", profile_of(caller)]
    result = caller.run(*save, "--", "make", cwd=makefile.parent).json
    assert f"--ro {header.parent}," in result["explanation"][0]
    assert saved_profile(caller) == {}
    assert caller.run("--ro", header.parent, "--", "make", cwd=makefile.parent).status == 0


@once
def test_guarded_git_settings_get_the_flag_that_lifts_the_guard(caller):
    require("git")
    assert caller.host("git", "init").status == 0
    write = ["--workspace-mode", "rw", "--", "sh", "-c", "echo >> .git/config"]
    (hint,) = file_hints(caller.run("--json", "--explain", *write).json).values()
    assert caller.run(*hint.split(), *write).status == 0


@once
def test_probe_is_harmless_and_a_denied_call_is_not(caller):
    program = "import os, socket\ntry: socket.socket(socket.AF_NETLINK, 3, 9)\nfinally: os.uname()"
    result = caller.python(program, "--json", "--explain", "--deny-syscall", "uname").json
    assert result["explanation"] == [
        "refused: uname (--allow-syscall uname)",
        "probably harmless: refused: socket (--allow-syscall socket)",
    ]


@once
def test_ordinary_work_has_nothing_to_report(caller):
    lookup = "import os, socket; socket.gethostbyname('localhost'); os.listdir('..')"
    for command in (["run", "--", "python3", "-c", lookup], ["python", "-s", "w", "-c", "x = 1"]):
        result = caller.sandtrap(command[0], "--json", "--explain", *command[1:]).json
        assert result["explanation"] == ["the sandbox refused nothing that the host has"]


@once
def test_filling_a_cache_is_no_flood_and_hides_no_write(caller):
    unseen = caller.write(caller.elsewhere / "unseen")
    program = f"""
        import os
        os.system("cat {unseen}")
        os.makedirs(cache := os.path.expanduser("~/.cache/tool"))
        for number in range(4200):
            os.path.exists(f"{{cache}}/{{number}}.index")
            os.mknod(f"{{cache}}/{{number}}")
            if number == 2000:
                open(os.path.expanduser("~/.bashrc"), "a")
    """
    result = caller.python(program, "--json", "--save-profile", profile_of(caller)).json
    assert "thrown away: ~/.bashrc, ~/.cache/tool (" in result["explanation"][1]
    assert result["explanation"][1].endswith("more files than were counted")
    assert saved_profile(caller) == {"filesystem": {"ro": [str(unseen)]}}


@pytest.mark.only_as("root")
def test_path_on_a_dead_mount_does_not_hold_the_report_up(caller):
    require("unshare")
    if caller.host("test", "-w", "/dev/fuse").status != 0:
        pytest.skip("FUSE is not available")
    dead, unseen = caller.mkdir(caller.elsewhere / "dead"), caller.write(caller.home / "unseen")
    mounting = ["unshare", "--mount", sys.executable, "-c", DEAD_MOUNT, dead]
    run = [caller.binary, "run", "--json", "--explain", "--", "cat", dead / "file", unseen]
    assert file_hints(caller.host(*mounting, *run).json).keys() == {str(unseen)}


def test_diff_says_what_an_installer_wrote_and_lost(caller):
    caller.write_script(
        "install", "echo x >> ~/.bashrc; mkdir -p ~/.tool ~/.cache; touch ~/.tool/a ~/.tool/b"
    )
    assert caller.run("--", "./install").stderr == ""
    assert caller.sandtrap("diff").stderr == (
        "sandtrap: the latest run here (./install) wrote outside the workspace, "
        "which was thrown away: ~/.bashrc, ~/.tool (2 files)\n"
    )
    assert caller.sandtrap("diff", "--json").json["thrown_away"][0] == "~/.bashrc"
    assert caller.sh("mkdir ~/.cache; touch ~/.cache/x").status == 0
    assert caller.sandtrap("diff").stderr == ""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is x86 code")
def test_32_bit_program_is_named_as_the_cause(caller, in_every_kind_of_run):
    start, headers = 0x8048000, 52 + 32
    code = bytes.fromhex("b801000000 31db cd80 f4")  # exit(0); hlt
    size = headers + len(code)
    header = struct.pack("<HHIIIIIHHHHHH", 2, 3, 1, start + headers, 52, 0, 0, 52, 32, 1, 0, 0, 0)
    segment = struct.pack("<8I", 1, 0, start, start, size, size, 5, 0x1000)
    caller.write("old", b"\x7fELF\1\1\1".ljust(16, b"\0") + header + segment + code, mode=0o755)
    if caller.host("sh", "-c", "./old").status != 0:
        pytest.skip("this kernel runs no 32-bit programs")
    (denial,) = caller.run("--json", "--", "sh", "-c", "./old").json["denied"]
    assert "32-bit" in denial["target"] and "only 64-bit" in denial["hint"]
