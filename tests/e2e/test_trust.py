"""What apply holds back until --trust, and what git does that it lets through."""

import os

import pytest

from harness.caller import require
from harness.review import GIT, either_mode, refusal_of_apply


@pytest.fixture(autouse=True)
def _repository(caller):
    require("git")
    caller.write("file", "one\n")
    caller.host_sh(f"git init -q; git add .; {GIT} commit -qm first; git init -q sub")


@either_mode
def test_commit_applies_freely_and_is_summed_up(caller):
    caller.sh(f"echo two >> file; {GIT} commit -qam second")
    remarks = [line for line in caller.sandtrap("diff").lines if ".git" in line]
    assert len(remarks) == 1
    assert caller.sandtrap("apply").output == ""
    assert caller.host_sh("git log --format=%s; git status -s file").lines == [
        "second",
        "first",
    ]


@either_mode
def test_git_status_changes_nothing(caller):
    assert caller.sh("git status", "--json").json["workspace"]["changed"] == 0
    assert caller.sh("git rm -q --cached file", "--json").json["workspace"]["changed"] == 1


@pytest.mark.parametrize(
    ("prepare", "path"),
    [
        ("true", ".git/hooks/pre-commit"),
        ("true", ".git/config"),
        ("true", ".git/objects/info/alternates"),
        ("true", "sub/.git/hooks/pre-commit"),
        ("true", "sub/.envrc"),
        ("true", "policy.toml"),
        ("mkdir hooks; git config core.hooksPath hooks", "hooks/pre-commit"),
        ("touch check; ln -s ../../check .git/hooks/pre-push", "check"),
    ],
)
def test_what_the_host_would_run_is_held_and_shown(caller, prepare, path):
    caller.write("policy.toml")
    caller.host_sh(prepare)
    if path == "policy.toml":
        # It is read-only in the run that uses it, but not to an import.
        caller.sh(f"echo '# marker' >> {path}", "-s", "first")
        export = "sandtrap session export first -"
        caller.host_sh(f"{export} | sandtrap session import s - --workspace . -p policy.toml")
    else:
        caller.sh(f"echo '# marker' >> {path}; echo > innocent", "-s", "s")
    assert "+# marker" in caller.sandtrap("diff", "-s", "s").stdout
    error = refusal_of_apply(caller, "-s", "s", "--force")
    assert (error["code"], path in error["message"]) == ("needs_trust", True)
    assert caller.sandtrap("apply", "-s", "s", "--trust").output == ""
    assert (caller.workspace / path).read_text().endswith("# marker\n")


def test_patch_with_a_hook_is_still_accepted(caller):
    caller.sh("echo hook > .git/hooks/pre-commit; echo two >> file")
    assert caller.host_sh("sandtrap diff | git apply; cat file").lines == ["one", "two"]


def test_changes_apply_holds_a_hook(caller):
    outcome = caller.sh("git init -q new; touch sub/.git/hooks/x", "--json", "--changes", "apply")
    result = outcome.json
    assert (outcome.status, result["started"], result["exit_code"]) == (125, True, 0)
    assert (result["error"]["code"], result["workspace"]["changes"]) == ("needs_trust", "kept")
    assert not (caller.workspace / "new").exists()


@pytest.mark.parametrize(
    ("target", "is_held"),
    [("file", False), ("sub/x", False), ("..", True), ("/etc", True), ("sub/../file", True)],
)
def test_link_that_may_leave_is_held(caller, target, is_held):
    caller.run("--", "ln", "-s", target, "link")
    assert caller.sandtrap("apply").status == is_held


def test_link_that_the_sandbox_replaces_is_not_followed(caller):
    caller.symlink("out", caller.elsewhere)
    caller.sh("rm out; mkdir out; echo > out/file")
    assert caller.sandtrap("apply").output == ""
    assert (os.listdir(caller.elsewhere), os.listdir(caller.workspace / "out")) == (
        [],
        ["file"],
    )


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("echo broken > .git/HEAD", ".git/HEAD"),
        ("rm .git/HEAD", ".git/HEAD"),
        ("rm -r .git/refs", ".git/refs"),
        ("mkdir embedded; echo 'ref: refs/heads/main' > embedded/HEAD", "embedded/HEAD"),
    ],
)
def test_what_makes_another_directory_the_repository_is_held(caller, script, path):
    assert caller.sh(script).output == ""
    error = refusal_of_apply(caller)
    assert (error["code"], f"{path} (" in error["message"]) == ("needs_trust", True)
    assert caller.sandtrap("apply", "--trust").output == ""


def test_new_branch_and_an_ordinary_file_named_head_apply_freely(caller):
    assert caller.sh("git checkout -qb other; echo words > HEAD").output == ""
    assert caller.sandtrap("apply").output == ""
    assert caller.host_sh("git branch --show-current; cat HEAD").lines == ["other", "words"]


def test_summary_of_routine_changes_counts_the_deletions(caller):
    caller.host_sh("git tag old")
    assert caller.sh("rm .git/refs/tags/old").output == ""
    assert "1 deletion among them" in caller.sandtrap("diff").output
