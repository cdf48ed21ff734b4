"""undo."""

import json
import os
import random
import signal
import time

import pytest

from harness.caller import finish, require
from harness.faults import UNDER_A_TRACER
from harness.files import contents
from harness.review import (
    apply,
    changes,
    document_in_home,
    either_mode,
    next_tick,
    paths_in,
    refusal_of_undo,
    sessions,
    single_or_session,
    texts,
    undo,
    with_small_state_disk,
)

AT_ONCE = ["--changes", "apply"]


@pytest.mark.core
@either_mode
@single_or_session
def test_undo_reverses_every_kind_of_change(caller, where):
    caller.host_sh("""
        mkdir -p tree/below empty private was-directory; chmod 750 tree/below
        echo base | tee edited deleted tool was-file tree/below/file > was-directory/file
        chmod 600 deleted; ln -s edited link
    """)
    before = contents(caller.workspace)
    script = """
        echo ours > edited; chmod +x tool; chmod 700 private; ln -sf tool link
        rm -r deleted tree empty was-file was-directory
        mkdir -p was-file made/below; echo ours | tee was-file/file was-directory > made/below/file
    """
    assert caller.sh(script, *where).output == ""
    applied = apply(caller, *where)
    assert applied["undoable"] is True
    undone = undo(caller)
    assert contents(caller.workspace) == before
    assert (undone["session"], undone["remaining"]) == (applied["session"], 0)
    assert paths_in(undone) == paths_in(applied)
    assert {path.lstat().st_uid for path in caller.workspace.rglob("*")} == {caller.uid}


def test_nothing_to_undo_is_no_error(caller):
    assert (undo(caller)["changes"], undo(caller)["remaining"]) == ([], 0)
    outcome = caller.sandtrap("undo")
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "", "")


def test_undo_goes_back_ten_applies(caller):
    for number in range(1, 13):
        assert caller.sh(f"echo {number} > file", *AT_ONCE).output == ""
    for number in range(11, 1, -1):
        assert undo(caller)["remaining"] == number - 2
        assert texts(caller.workspace) == {"file": f"{number}\n"}
    assert (undo(caller)["changes"], texts(caller.workspace)) == ([], {"file": "2\n"})


@pytest.mark.parametrize(("days", "left"), [(6, []), (8, ["new"])])
def test_undo_data_lasts_seven_days(caller, days, left):
    caller.sh("echo > new", *AT_ONCE)
    [record] = caller.home.glob(".local/state/sandtrap/undo/*/*/apply.json")
    facts = json.loads(record.read_text())
    record.write_text(json.dumps(facts | {"applied": facts["applied"] - days * 86_400_000}))
    undo(caller)
    assert os.listdir(caller.workspace) == left


def test_undo_keeps_to_its_own_workspace(caller):
    caller.sh("echo > here", *AT_ONCE)
    caller.sh("echo > there", *AT_ONCE, cwd=caller.elsewhere)
    assert paths_in(undo(caller, cwd=caller.mkdir("below"))) == ["here"]
    assert (undo(caller)["changes"], os.listdir(caller.elsewhere)) == ([], ["there"])


def test_applies_by_path_are_undone_one_at_a_time(caller):
    caller.sh("echo > one; echo > two")
    apply(caller, "one")
    apply(caller, "two")
    assert (paths_in(undo(caller)), os.listdir(caller.workspace)) == (["two"], ["one"])
    assert (paths_in(undo(caller)), os.listdir(caller.workspace)) == (["one"], [])


def test_undo_of_a_forced_apply_restores_the_hosts_edit(caller):
    caller.write("file", "base\n")
    caller.sh("echo ours > file")
    caller.write("file", "theirs\n")
    apply(caller, "--force")
    undo(caller)
    assert texts(caller.workspace) == {"file": "theirs\n"}


def test_refused_or_empty_apply_does_not_count_for_undo(caller):
    caller.sh("echo > first", "-s", "s")
    apply(caller, "-s", "s")
    apply(caller, "-s", "s")
    caller.sh("echo > .envrc")
    assert caller.sandtrap("apply").status == 1
    assert paths_in(undo(caller)) == ["first"]


def test_undo_does_not_bring_a_kept_run_back(caller):
    caller.sh("echo > new")
    apply(caller)
    undo(caller)
    assert (sessions(caller), changes(caller), os.listdir(caller.workspace)) == ([], {}, [])


def test_undo_outlives_the_session(caller):
    caller.write("file", "base\n")
    caller.sh("echo ours > file", "-s", "s")
    apply(caller, "-s", "s")
    assert caller.sandtrap("session", "rm", "s").status == 0
    undo(caller)
    assert texts(caller.workspace) == {"file": "base\n"}


def test_undo_needs_no_trust(caller):
    caller.write(".envrc", "base\n")
    caller.symlink("link", "/etc")
    before = contents(caller.workspace)
    caller.sh("echo ours > .envrc; rm link")
    apply(caller, "--trust")
    undo(caller)
    assert contents(caller.workspace) == before


def test_undo_restores_hard_links_and_holes(caller):
    caller.host_sh("echo base > first; ln first second; truncate -s 100M sparse; echo >> sparse")
    assert caller.sh("rm first second sparse", *AT_ONCE).output == ""
    stored = caller.host_sh("du -sk ~/.local/state/sandtrap").output
    assert int(stored.split()[0]) < 1024
    undo(caller)
    assert (caller.workspace / "first").samefile(caller.workspace / "second")
    sparse = (caller.workspace / "sparse").stat()
    assert (sparse.st_size, sparse.st_blocks < 100) == ((100 << 20) + 1, True)


def test_later_write_through_a_hard_link_does_not_reach_the_undo_data(caller):
    caller.host_sh("echo base > file; ln file ../outside")
    assert caller.sh("echo ours > file", *AT_ONCE).output == ""
    caller.host_sh("echo later > ../outside")
    undo(caller)
    assert texts(caller.workspace) == {"file": "base\n"}


def test_apply_warns_first_if_it_cannot_be_undone(caller):
    large = caller.write("large", random.Random(0).randbytes(2 << 20))
    script = "sandtrap run -- sh -c 'echo small > large'; sandtrap apply --json > ~/done 2> ~/said"
    assert with_small_state_disk(caller, script).output == ""
    assert (document_in_home(caller, "done")["undoable"], large.read_text()) == (False, "small\n")
    said = caller.home / "said"
    assert "cannot be undone" in said.read_text()
    assert said.stat().st_mtime_ns <= large.stat().st_ctime_ns


class TestConflicts:
    @pytest.fixture(autouse=True)
    def _applied(self, caller):
        caller.host_sh("echo base | tee edited deleted > bystander")
        script = "echo ours > edited; rm deleted; mkdir made; echo ours > made/added"
        assert caller.sh(script, *AT_ONCE).output == ""
        next_tick()

    BEFORE = dict.fromkeys(["edited", "deleted", "bystander"], "base\n")

    @pytest.mark.parametrize(
        "on_host",
        ["echo theirs > edited", "rm edited", "echo theirs > deleted", "echo theirs > made/added"],
    )
    def test_host_edit_since_the_apply_stops_undo_until_it_is_forced(self, caller, on_host):
        caller.host_sh(on_host)
        error = refusal_of_undo(caller)
        assert (error["code"], on_host.split()[-1] in error["message"]) == ("conflict", True)
        undo(caller, "--force")
        assert texts(caller.workspace) == self.BEFORE

    @pytest.mark.parametrize("force", [[], ["--force"]], ids=["plain", "forced"])
    def test_unrelated_host_work_is_no_conflict_for_undo_and_stays(self, caller, force):
        caller.host_sh("touch edited made/added; echo theirs | tee bystander > made/mine")
        undo(caller, *force)
        theirs = {"bystander": "theirs\n", "made/mine": "theirs\n"}
        assert texts(caller.workspace) == self.BEFORE | theirs

    def test_link_planted_on_the_host_leads_no_removal_out(self, caller):
        caller.host_sh(
            f"mv made/added {caller.elsewhere}; rmdir made; ln -s {caller.elsewhere} made"
        )
        undo(caller, "--force")
        assert texts(caller.elsewhere) == {"added": "ours\n"}


class TestKilled:
    COUNT = 300
    # Files that are edited, deleted and added, and a directory that becomes a file.
    CHANGE = """
        for name in edited/*; do echo ours > $name; done
        mkdir added; cp edited/* added; rm -r deleted shape; echo ours > shape
    """

    @pytest.fixture
    def old(self, caller):
        for number in range(self.COUNT // 3):
            caller.write(f"edited/{number}", f"edited {number}\n" * 500)
            caller.write(f"deleted/{number}", f"deleted {number}\n" * 500)
        caller.write("shape/file", "base\n")
        return contents(caller.workspace)

    def assert_no_file_is_torn_or_lost(self, caller, old, new):
        halfway = contents(caller.workspace)
        for name in old.keys() | new.keys():
            if name != "shape" and not (caller.workspace / name).is_dir():
                assert halfway.get(name) in (old.get(name), new.get(name)), name

    def test_second_undo_finishes_an_undo_that_was_killed_at_a_random_moment(self, caller, old):
        dice = random.Random(0)
        assert caller.sh(self.CHANGE, *AT_ONCE).output == ""
        new = contents(caller.workspace)
        start = time.monotonic()
        undo(caller)
        duration = time.monotonic() - start
        for part in range(8):
            assert caller.sh(self.CHANGE, *AT_ONCE).output == ""
            process = caller.start_on_host(caller.binary, "undo")
            time.sleep(duration * (part + dice.random()) / 8)
            process.send_signal(signal.SIGKILL)
            finish(process)
            self.assert_no_file_is_torn_or_lost(caller, old, new)
            assert undo(caller)["remaining"] == 0
            assert contents(caller.workspace) == old

    def kill_halfway(self, caller, verb):
        """Kills it as it puts the fiftieth file in place."""
        require("strace")
        before = contents(caller.workspace / "edited")
        inject = "inject=?rename,?renameat,renameat2:signal=KILL:when=50"
        strace = ["strace", "-f", "-o/dev/null", "-e", inject]
        killed = caller.host(*strace, caller.binary, verb, env=caller.env | UNDER_A_TRACER)
        assert killed.status == -signal.SIGKILL, killed.stderr
        assert before.items() & contents(caller.workspace / "edited").items()

    def test_finishing_a_killed_undo_leaves_the_apply_before_it_alone(self, caller, old):
        assert caller.sh("echo > earlier", *AT_ONCE).output == ""
        before = contents(caller.workspace)
        assert caller.sh(self.CHANGE, *AT_ONCE).output == ""
        self.kill_halfway(caller, "undo")
        assert (undo(caller)["remaining"], contents(caller.workspace)) == (1, before)
        undo(caller)
        assert contents(caller.workspace) == old

    @pytest.mark.parametrize("is_finished", [False, True], ids=["left", "finished"])
    def test_undo_after_a_killed_apply_restores_the_old_state(self, caller, old, is_finished):
        assert caller.sh(self.CHANGE).output == ""
        self.kill_halfway(caller, "apply")
        assert contents(caller.workspace) != old
        if is_finished:
            apply(caller)
        if undo(caller)["remaining"] and is_finished:
            undo(caller)
        assert contents(caller.workspace) == old
