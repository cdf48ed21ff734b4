"""A session's workspace, while the host's changes beneath it."""

import pytest

from harness.caller import require
from harness.review import GIT, changes
from harness.waiting import LONG_SLEEP

S = ["-s", "s"]

LEAVE_A_PROCESS = f"sleep {LONG_SLEEP} &"


@pytest.mark.parametrize("mode", ["overlay", "copy"])
def test_edit_on_the_host_shows_in_the_next_command(caller, mode):
    caller.host_sh("echo old > saved; echo old > removed")
    caller.sh("cat saved removed; ! cat added; echo ours > own", *S, "--workspace-mode", mode)
    caller.host_sh("echo new > draft; mv draft saved; rm removed; echo new > added")
    assert caller.sh("grep . *", *S).lines == ["added:new", "own:ours", "saved:new"]
    caller.sandtrap("apply", "-s", "s")
    caller.write("own", "theirs\n")
    assert caller.sh("cat own", *S).output == "theirs"


def test_overlay_falls_back_to_a_copy_that_keeps_the_changes(caller):
    caller.write("gone")
    caller.mkdir("below")
    caller.sh("rm gone; echo > new", *S)
    caller.sandtrap("session", "stop", "s")
    if caller.is_root:
        pytest.skip("for root, a mount below does not stop an overlay")
    run = ["sandtrap", "run", *S, "--json", "--", "ls"]
    result = caller.host_with_mounts("mount -t tmpfs none below", *run).json
    assert (result["workspace"]["mode"], result["stdout"]) == ("copy", "below\nnew\n")
    assert len(caller.sandtrap("diff", "-s", "s", "--json").json["changes"]) == 2


@pytest.mark.parametrize(
    "scripts",
    [[": >> file"], ["echo ours > file", "echo base > file"]],
    ids=["opened for writing", "edited and undone"],
)
def test_file_that_is_no_change_follows_the_host(caller, scripts):
    caller.write("file", "base\n")
    for script in scripts:
        assert caller.sh(script, *S).output == ""
    caller.write("file", "the host's\n")
    assert changes(caller, *S) == {}
    assert caller.sh("cat file", *S).output == "the host's"


def test_index_that_git_only_refreshed_follows_the_host_while_something_runs(caller):
    require("git")
    caller.host_sh(f"git init -q; echo > old; git add .; {GIT} commit -qm first")
    assert caller.sh(f"git status -s; {LEAVE_A_PROCESS}", *S).output == ""
    caller.host_sh(f"echo > new; git add .; {GIT} commit -qm second")
    assert caller.sh("git status -s; git ls-files", *S).lines == ["new", "old"]


class TestReplacedWorkspace:
    def replace(self, caller):
        caller.workspace.rename(caller.elsewhere / "old")
        caller.write("file", "new clone")

    @pytest.mark.parametrize("mode", ["overlay", "rw"])
    def test_idle_session_moves_to_the_new_directory(self, caller, mode):
        caller.write("file", "old clone")
        assert caller.sh("cat file", *S, "--workspace-mode", mode).output == "old clone"
        self.replace(caller)
        assert caller.sh("cat file", *S).output == "new clone"

    def test_busy_session_refuses_until_it_is_stopped(self, caller):
        assert caller.sh(LEAVE_A_PROCESS, *S).output == ""
        self.replace(caller)
        assert "sandtrap session stop s" in caller.refusal(*S)
        caller.sandtrap("session", "stop", "s")
        assert caller.sh("cat file", *S).output == "new clone"
