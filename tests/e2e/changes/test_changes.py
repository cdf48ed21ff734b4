"""--changes, diff, apply and discard."""

import base64
import os
import random
import resource
import signal
import time

import pytest

from harness.caller import finish
from harness.files import contents
from harness.isolation import UNDER_LANDLOCK, only_under_landlock
from harness.review import (
    apply,
    changes,
    edit_host_during,
    either_mode,
    next_tick,
    refusal_of_apply,
    review,
    sessions,
    single_or_session,
    texts,
)


@pytest.mark.core
@either_mode
def test_changes_wait_for_apply(caller):
    caller.write("old", "one\ntwo\n")
    caller.write("tree/gone")
    result = caller.sh("echo three >> old; echo hi > new; rm -r tree", "--json").json
    assert (result["workspace"]["changes"], result["workspace"]["changed"]) == ("kept", 3)
    assert sessions(caller) == [result["session"]]
    assert changes(caller) == {"new": "added", "old": "modified", "tree/gone": "deleted"}
    assert "@@ -1,2 +1,3 @@\n one\n two\n+three\n" in caller.sandtrap("diff").stdout
    assert caller.sandtrap("diff", "--stat").lines[-1] == " 3 files changed, +2 -0"

    assert caller.sandtrap("apply").output == ""
    assert sorted(os.listdir(caller.workspace)) == ["new", "old"]
    assert (caller.workspace / "new").stat().st_uid == caller.uid
    assert (changes(caller), sessions(caller)) == ({}, [])


@either_mode
@pytest.mark.parametrize(
    "script",
    [
        "true",
        ": >> file; touch file",
        "cp -p file other; mv other file",
        "mkdir -p tree/__pycache__; echo > tree/__pycache__/x.pyc",
        "mkfifo pipe; echo > /tmp/x",
        "chmod u+s file",
    ],
)
def test_run_that_changed_nothing_leaves_nothing(caller, script):
    caller.write("file", "same")
    caller.mkdir("tree")
    result = caller.sh(script, "--json").json
    assert (result["exit_code"], result["workspace"]["changed"], result["session"]) == (0, 0, None)
    assert not (caller.home / ".local").exists()


@either_mode
def test_edit_that_keeps_size_and_time_is_a_change(caller):
    caller.write("file", "aaaa")
    caller.sh("cp -p file /tmp/was; printf bbbb > file; touch -r /tmp/was file")
    assert changes(caller) == {"file": "modified"}


@either_mode
def test_what_a_command_made_unreadable_is_kept_all_the_same(caller):
    caller.sh("mkdir -p locked/in; echo secret > locked/in/file; chmod 0 locked/in/file locked")
    assert "+secret" in caller.sandtrap("diff").stdout
    assert caller.sandtrap("apply").output == ""
    shown = caller.host_sh("stat -c %a locked; chmod -R u+rX locked; cat locked/in/file").lines
    assert shown == ["500" if UNDER_LANDLOCK else "0", "secret"]


def test_sparse_file_stays_sparse_and_set_id_bits_are_dropped(caller):
    caller.sh("truncate -s 20G huge; echo end >> huge; touch tool; chmod 6755 tool")
    assert caller.sandtrap("apply").output == ""
    huge = (caller.workspace / "huge").stat()
    assert (huge.st_size, huge.st_blocks < 100) == ((20 << 30) + 4, True)
    assert (caller.workspace / "tool").stat().st_mode & 0o7777 == 0o755


def test_name_that_is_not_utf8_is_given_exactly(caller):
    caller.run("--", "touch", b"\xff")
    [change] = caller.sandtrap("diff", "--json").json["changes"]
    assert base64.b64decode(change["path_base64"]) == b"\xff"


@either_mode
def test_hidden_paths_and_mount_points_are_no_changes(caller):
    caller.write(".env", "dummy")
    caller.sh(
        "echo > .env.new; echo > real; echo > a/b/x", "--hide", ".env*", "--tmpfs", "/workspace/a/b"
    )
    assert changes(caller) == {"real": "added"}


def test_paths_select_changes_from_a_subdirectory(caller):
    below = caller.mkdir("below")
    caller.sh("mkdir -p below/new; echo > below/new/one; echo > below/new/two; echo > top")
    assert changes(caller, "new/one", cwd=below) == {"below/new/one": "added"}
    assert caller.sandtrap("apply", "new/one", cwd=below).output == ""
    assert changes(caller) == {"below/new/two": "added", "top": "added"}
    assert refusal_of_apply(caller, "no/such")["code"] == "file_not_found"


def test_empty_path_does_not_select_everything(caller):
    caller.sh("echo > new")
    assert "the path is empty" in caller.sandtrap("apply", "").complaint()
    assert os.listdir(caller.workspace) == []


def test_latest_run_is_reviewed_and_discard_removes_this_directorys(caller):
    caller.sh("echo > first")
    caller.sh("echo > second")
    other = caller.sh("echo > other", "--json", cwd=caller.elsewhere).json["session"]
    caller.sh("echo > named", "-s", "named")
    assert changes(caller) == {"second": "added"}
    assert len(caller.sandtrap("discard", "--json").json["removed"]) == 2
    assert sessions(caller) == ["named", other]


def test_changes_discard_keeps_nothing(caller):
    result = caller.sh("echo > new", "--json", "--changes", "discard").json
    assert (result["workspace"]["changes"], sessions(caller)) == ("discarded", [])


def test_changes_apply_only_after_success(caller):
    failed = caller.sh("echo > one; exit 3", "--json", "--changes", "apply").json
    passed = caller.sh("echo > two", "--json", "--changes", "apply").json
    assert (failed["workspace"]["changes"], passed["workspace"]["changes"]) == ("kept", "applied")
    assert (os.listdir(caller.workspace), changes(caller)) == (["two"], {"one": "added"})


def test_terminal_is_told_and_gets_colour_but_no_escape_of_the_commands(caller, terminal):
    caller.write_script("make", r"printf 'x\033[2J\n' > new")
    assert "sandtrap: kept 1 change as run-" in terminal.run("sandtrap run -- ./make")
    assert "\x1b[32m+x\\x1b[2J\x1b[m" in terminal.run("sandtrap diff")


class TestConflicts:
    @either_mode
    @pytest.mark.parametrize(
        ("inside", "on_host"),
        [
            ("echo ours >> tree/file", "echo theirs > tree/file"),
            ("echo ours >> tree/file", "rm tree/file"),
            ("echo ours >> tree/file", "rm -r tree"),
            ("rm tree/file", "echo theirs > tree/file"),
            ("rm -r tree", "echo theirs > tree/file"),
            ("echo ours > tree/new", "echo theirs > tree/new"),
        ],
    )
    @single_or_session
    def test_file_that_both_sides_changed_stops_apply(self, caller, inside, on_host, where):
        caller.write("tree/file", "base\n")
        assert caller.sh(f"{inside}; echo > innocent", *where).status == 0
        caller.host_sh(on_host)
        if where:
            assert caller.sh("true", *where).status == 0
        assert refusal_of_apply(caller, *where)["code"] == "conflict"
        assert caller.sandtrap("apply", "--force", *where).output == ""
        assert "theirs" not in caller.host_sh("cat tree/* || true").stdout

    @either_mode
    @pytest.mark.parametrize("on_host", ["echo theirs > file", "rm file"])
    @single_or_session
    def test_host_file_that_changed_during_the_command_conflicts(self, caller, on_host, where):
        caller.write("file", "base\n")
        caller.write("bystander", "base\n")
        on_host += "; echo theirs > bystander; echo > newcomer"
        edit_host_during(caller, "echo ours >> file", on_host, *where)
        assert review(caller, *where)["conflicts"] == list(changes(caller, *where)) == ["file"]

    def test_directory_that_the_host_swapped_during_the_run_conflicts(self, caller):
        caller.write("tree/file", "base\n")
        caller.write("spare/file", "theirs\n")
        next_tick()
        edit_host_during(caller, "echo ours >> tree/file", "mv tree old; mv spare tree")
        error = refusal_of_apply(caller)
        assert (error["code"], "tree/file" in error["message"]) == ("conflict", True)

    @either_mode
    def test_directory_whose_mode_both_sides_changed_conflicts(self, caller):
        tree = caller.mkdir("tree")
        caller.sh("chmod 777 tree")
        tree.chmod(0o700)
        assert refusal_of_apply(caller)["code"] == "conflict"
        assert caller.sandtrap("apply", "--force").output == ""
        assert tree.stat().st_mode & 0o777 == 0o777

    @either_mode
    @single_or_session
    def test_host_file_with_new_times_and_the_same_bytes_is_no_conflict(self, caller, where):
        caller.host_sh("for name in touched rewritten deleted; do echo base > $name; done")
        caller.sh("echo ours | tee touched > rewritten; rm deleted", *where)
        next_tick()
        caller.host_sh("touch touched deleted; echo base > draft; mv draft rewritten")
        apply(caller, *where)
        assert texts(caller.workspace) == {"touched": "ours\n", "rewritten": "ours\n"}

    @either_mode
    @pytest.mark.parametrize(
        "on_host",
        ["chmod +x file", "cp -p file ../was; echo BASE > file; touch -r ../was file"],
        ids=["mode", "bytes"],
    )
    def test_host_file_with_the_same_size_and_time_can_conflict(self, caller, on_host):
        caller.write("file", "base\n")
        caller.sh("echo ours > file")
        next_tick()
        caller.host_sh(on_host)
        assert refusal_of_apply(caller)["code"] == "conflict"

    @either_mode
    def test_force_settles_the_conflict_and_nothing_else(self, caller):
        caller.host_sh("mkdir tree; echo base | tee tree/both tree/edited > tree/removed")
        caller.sh("touch tree/*; echo ours > tree/both")
        caller.host_sh("echo theirs | tee tree/both tree/edited > tree/new; rm tree/removed")
        assert review(caller)["conflicts"] == ["tree/both"]
        apply(caller, "--force")
        assert texts(caller.workspace / "tree") == {
            "both": "ours\n",
            "edited": "theirs\n",
            "new": "theirs\n",
        }

    def test_host_edit_that_a_session_saw_is_no_conflict(self, caller):
        caller.write("file", "one\n")
        caller.sh("echo > other", "-s", "s")
        caller.write("file", "two\n")
        caller.sh("echo three >> file", "-s", "s")
        assert caller.sandtrap("apply", "-s", "s").output == ""
        assert (caller.workspace / "file").read_text() == "two\nthree\n"

    @either_mode
    def test_link_planted_on_the_host_leads_no_write_out(self, caller):
        caller.write("tree/file", "base")
        caller.sh("echo ours > tree/file; echo ours > tree/new")
        caller.host_sh(f"rm -r tree; ln -s {caller.elsewhere} tree")
        assert refusal_of_apply(caller)["code"] == "conflict"
        assert caller.sandtrap("apply", "--force").output == ""
        assert os.listdir(caller.elsewhere) == []


@either_mode
@single_or_session
class TestHostFileThatTheSandboxNeverSaw:
    @pytest.mark.parametrize(
        ("inside", "ours", "force"),
        [
            ("rm -r tree", {}, []),
            ("rm -r tree", {}, ["--force"]),
            ("rm -r tree; mkdir tree; echo ours > tree/made", {"made": "ours\n"}, ["--force"]),
        ],
        ids=["removed", "removed and forced", "made again and forced"],
    )
    def test_unseen_host_file_stays_in_a_directory_that_the_sandbox_removed(
        self, caller, where, inside, ours, force
    ):
        caller.host_sh("mkdir -p tree/below; echo base | tee tree/old > tree/below/old")
        assert caller.sh(inside, *where).status == 0
        caller.host_sh("echo theirs | tee tree/new > tree/below/new")
        if where:
            assert caller.sh("true", *where).status == 0
        assert review(caller, *where)["conflicts"] == []
        assert not {"tree/new", "tree/below/new"} & changes(caller, *where).keys()
        apply(caller, *where, *force)
        theirs = {"new": "theirs\n", "below/new": "theirs\n"}
        assert texts(caller.workspace / "tree") == theirs | ours

    def test_unseen_host_file_stays_if_it_came_during_the_command(self, caller, where):
        caller.write("removed/old", "base\n")
        next_tick()
        inside = "rm -r removed; mkdir made; echo ours > made/own"
        edit_host_during(caller, inside, "mkdir made; echo new | tee made/a > removed/a", *where)
        assert changes(caller, *where) == {"made/own": "added", "removed/old": "deleted"}
        apply(caller, *where)
        assert sorted(texts(caller.workspace)) == ["made/a", "made/own", "removed/a"]


class TestFaults:
    def test_second_apply_finishes_a_killed_apply(self, caller):
        dice = random.Random(0)
        script = "for i in $(seq 300); do yes $0 | head -c 9000 > $i; done; rm -rf x; {}"
        shapes = ["mkdir x; echo > x/in", "echo > x"]
        for round_number in range(6):
            old = contents(caller.workspace)
            caller.run("--", "sh", "-ec", script.format(shapes[round_number % 2]), round_number)
            process = caller.start_on_host(caller.binary, "apply")
            time.sleep(dice.uniform(0, 0.12))
            process.send_signal(signal.SIGKILL)
            finish(process)
            halfway = contents(caller.workspace)
            assert caller.sandtrap("apply").output == ""
            new = contents(caller.workspace)
            assert len(new) == 302 - round_number % 2
            assert (caller.workspace / "300").read_text()[0] == str(round_number)
            whole = {content for _, content in [*old.values(), *new.values()]}
            assert {content for _, content in halfway.values()} <= whole

    def test_file_that_the_host_removed_after_a_failed_apply_is_a_conflict(self, caller):
        file = caller.write("file", "base\n")
        caller.sh("yes | head -c 1M >> file")
        failed = caller.host_sh("trap '' XFSZ; ulimit -f 100; exec sandtrap apply")
        assert "apply again to finish" in failed.complaint()
        file.unlink()
        assert refusal_of_apply(caller)["code"] == "conflict"

    def test_apply_copes_with_few_descriptors(self, caller):
        def few_descriptors():
            resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

        caller.sh("mkdir -p a/b; cd a/b; touch $(seq 60)")
        assert caller.sandtrap("apply", preexec_fn=few_descriptors).output == ""
        assert len(os.listdir(caller.workspace / "a/b")) == 60

    def test_full_disk_stops_apply_with_nothing_changed(self, caller):
        script = """
            cd small; echo old > a
            sandtrap run -- sh -c 'echo new > a; head -c 2M /dev/urandom > b'
            sandtrap apply || echo $?; ls -A; cat a
            sandtrap diff --stat
        """
        caller.mkdir("small")
        outcome = caller.host_with_mounts(
            "mount -t tmpfs -o size=1M none small", "sh", "-ec", script
        )
        assert outcome.lines[:3] == ["125", "a", "old"]
        assert "No space left" in outcome.stderr
        assert "2 files changed" in outcome.lines[-1]

    @only_under_landlock
    @pytest.mark.only_as("unprivileged")
    def test_read_only_directory_stops_apply_until_it_is_writable(self, caller):
        directory = caller.mkdir("closed")
        directory.chmod(0o555)
        caller.sh("chmod u+w closed; echo new > closed/file; chmod u-w closed")
        assert "closed/file: cannot write to its directory" in caller.sandtrap("apply").complaint()
        directory.chmod(0o755)
        assert caller.sandtrap("apply").status == 0
        assert (directory / "file").read_text() == "new\n"

    def test_state_directory_is_not_blamed_for_a_limit_on_file_size(self, caller):
        write = "ulimit -f unlimited; head -c 1M /dev/zero > large"
        run = f"ulimit -Sf 100; exec sandtrap run --json -- sh -c '{write}'"
        error = caller.host_sh(run).json["error"]
        assert "File too large" in error["message"]
        assert "XDG_STATE_HOME" not in (error["hint"] or "")

    def test_without_a_state_directory_a_run_goes_on_only_if_changes_is_unset(self, caller):
        caller.env["XDG_STATE_HOME"] = str(caller.write(caller.elsewhere / "file"))
        outcome = caller.sh("echo > new")
        assert (outcome.status, "changes were discarded" in outcome.stderr) == (0, True)
        assert caller.sh("true").stderr == ""
        assert "XDG_STATE_HOME" in caller.refusal("--changes", "keep")
