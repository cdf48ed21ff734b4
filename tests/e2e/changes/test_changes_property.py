"""Whichever way random file operations take to the host, they give the same tree."""

from pathlib import Path

import pytest

from harness.caller import require
from harness.files import contents

SCRAMBLE = (Path(__file__).parents[1] / "harness/scramble.py").read_text()

# The core tests run on an older kernel too, and it is the overlay that depends on the kernel.
CASES = [
    pytest.param(
        (seed, mode),
        id=f"{seed}-{mode}",
        marks=[pytest.mark.core] if (seed, mode) == (0, "overlay") else [],
    )
    for seed in range(6)
    for mode in ("overlay", "copy")
]


class Twins:
    """The workspace, and a copy of it on which the same is done without a sandbox."""

    def __init__(self, caller, seed, mode):
        self.caller = caller
        self.seed = 100 * seed
        self.options = ["--workspace-mode", mode]
        self.reference = caller.elsewhere / "reference"
        assert caller.host(*self._command(60)).status == 0
        assert caller.host("cp", "-a", caller.workspace, self.reference).status == 0

    def _command(self, steps):
        self.seed += 1
        return ["python3", "-Ic", SCRAMBLE, self.seed, steps]

    def scramble(self, *options):
        command = self._command(30)
        assert self.caller.host(*command, cwd=self.reference).output == ""
        assert self.caller.run(*self.options, *options, "--", *command).output == ""

    def assert_alike(self, directory):
        assert contents(directory) == contents(self.reference)


@pytest.fixture(params=CASES)
def twins(request, caller):
    return Twins(caller, *request.param)


def test_random_changes_of_a_single_run_are_applied_exactly(caller, twins):
    before = contents(caller.workspace)
    twins.scramble()
    assert contents(caller.workspace) == before != contents(twins.reference)
    assert caller.sandtrap("apply").output == ""
    twins.assert_alike(caller.workspace)
    assert caller.sandtrap("session", "ls").output == ""


def test_random_changes_are_applied_exactly_between_a_sessions_commands(caller, twins):
    for after_each in (["session", "stop", "s"], ["apply", "-s", "s"], ["session", "ls"]):
        twins.scramble("-s", "s")
        assert caller.sandtrap(*after_each).status == 0
    assert caller.sandtrap("apply", "-s", "s").output == ""
    twins.assert_alike(caller.workspace)
    assert caller.sandtrap("diff", "-s", "s").output == ""


def test_session_goes_on_from_a_single_runs_random_changes(caller, twins):
    twins.scramble()
    twins.scramble("-s", caller.sandtrap("diff", "--json").json["session"])
    assert caller.sandtrap("apply").output == ""
    twins.assert_alike(caller.workspace)


def test_random_changes_survive_export_and_import(caller, twins):
    twins.scramble("-s", "s")
    target = caller.mkdir(caller.elsewhere / "target")
    caller.write(target / "a/not in the snapshot")
    script = f"sandtrap session export s - | sandtrap session import t - --workspace {target}"
    assert caller.host_sh(f"{script}; sandtrap apply -s t").output == ""
    twins.assert_alike(target)


def test_git_applies_the_patch_of_random_changes(caller, twins):
    require("git")

    def as_git_sees(root):
        found = contents(root).items()
        return {name: (mode[0], mode[3], data) for name, (mode, data) in found if mode[0] != "d"}

    twins.scramble()
    # It cannot put a file in place of a directory that has an empty one left in it.
    script = (
        "sandtrap diff > ../patch; find . -mindepth 1 -type d -empty -delete; git apply ../patch"
    )
    assert caller.host_sh(script).status == 0
    assert as_git_sees(caller.workspace) == as_git_sees(twins.reference)
