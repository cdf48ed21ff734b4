"""What apply holds back until --trust, and what git does that it lets through."""

import os

import pytest

from harness.kinds import Kind
from harness.repository import add_linked_work_tree, add_submodule, make_repository, subjects
from harness.review import GIT, apply, either_mode, refusal_of_apply, review


@pytest.fixture(autouse=True)
def repository(request, caller):
    make_repository(caller, getattr(request, "param", "files"))
    assert caller.host_sh("git init -q sub").status == 0


def write_program(path):
    return f"mkdir -p $(dirname {path}); printf '#!/bin/sh\\necho ran\\n' > {path}; chmod +x {path}"


def assert_held(caller, path, **how):
    """It stays held despite --force, and applies with --trust."""
    assert path in review(caller, **how)["needs_trust"]
    assert refusal_of_apply(caller, "--force", **how)["code"] == "needs_trust"
    apply(caller, "--trust", **how)


def assert_applies_freely(caller, script):
    assert caller.sh(script).status == 0
    assert review(caller)["needs_trust"] == []
    assert apply(caller)["changes"] != []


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


@pytest.mark.usefixtures("in_every_kind_of_run")
def test_applying_changes_holds_a_hook(caller):
    script = "git init -q new; touch sub/.git/hooks/update"
    if caller.kind is Kind.SINGLE:
        outcome = caller.sh(script, "--json", "--changes", "apply")
        result = outcome.json
        assert (outcome.status, result["started"], result["exit_code"]) == (125, True, 0)
        assert (result["error"]["code"], result["workspace"]["changes"]) == ("needs_trust", "kept")
    else:
        # A session has no `--changes apply`.
        assert caller.sh(script).status == 0
        assert refusal_of_apply(caller, "-s", caller.latest_session)["code"] == "needs_trust"
    assert not (caller.workspace / "new").exists()


@pytest.mark.parametrize(
    ("target", "is_held"),
    [("file", False), ("sub/x", False), ("..", True), ("/etc", True), ("sub/../file", True)],
)
def test_link_that_may_leave_the_workspace_is_held(caller, target, is_held):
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


class TestHooks:
    GLOBAL = "git config --global"
    INCLUDED = "git config --file ~/included core.hooksPath checks"

    def assert_hook_is_held(self, caller, hook, work_tree=".", **how):
        """The host's git then runs it, which shows that holding it was right."""
        assert caller.sh(write_program(hook), **how).output == ""
        assert_held(caller, hook, **how)
        committed = caller.host_sh(f"git -C {work_tree} commit -q --allow-empty -m next", **how)
        assert committed.stderr == "ran\n"

    @pytest.mark.parametrize(
        "prepare",
        [
            f"{GLOBAL} core.hooksPath checks",
            f"{GLOBAL} core.hooksPath '~/project/checks'",
            "mkdir -p ~/.config/git; git config --file ~/.config/git/config core.hooksPath checks",
            f"{INCLUDED}; git config include.path ../../included",
            f"{INCLUDED}; {GLOBAL} include.path included",
            f"{INCLUDED}; {GLOBAL} 'includeIf.gitdir:~/project/.path' included",
            f"{INCLUDED}; {GLOBAL} includeIf.gitdir/i:PROJECT/.path included",
            f"{INCLUDED}; {GLOBAL} 'includeIf.onbranch:ma*.path' included",
            f"{INCLUDED}; git remote add origin ../upstream; "
            f"{GLOBAL} 'includeIf.hasconfig:remote.*.url:../up*.path' included",
            "git config extensions.worktreeConfig 1; git config --worktree core.hooksPath checks",
        ],
        ids=[
            *("global", "global with a tilde", "XDG", "include", "global include"),
            *("gitdir", "gitdir/i", "onbranch", "hasconfig", "work tree"),
        ],
    )
    def test_hook_is_held_wherever_hooks_path_is_set(self, caller, prepare):
        assert caller.host_sh(prepare).status == 0
        self.assert_hook_is_held(caller, "checks/pre-commit")

    def test_include_for_another_directory_holds_nothing(self, caller):
        caller.host_sh(f"{self.INCLUDED}; {self.GLOBAL} 'includeIf.gitdir:~/work/.path' included")
        assert_applies_freely(caller, write_program("checks/pre-commit"))

    def test_hook_that_husky_starts_is_held(self, caller):
        caller.write_script(".husky/_/pre-commit", "exec sh .husky/pre-commit")
        caller.host_sh("git config core.hooksPath .husky/_")
        self.assert_hook_is_held(caller, ".husky/pre-commit")

    @either_mode
    @pytest.mark.parametrize(
        ("prepare", "hook"),
        [
            ("true", "../project/.git/hooks/pre-commit"),
            ("git config core.hooksPath checks", "checks/pre-commit"),
        ],
    )
    def test_hook_of_a_linked_work_tree_is_held(self, caller, prepare, hook):
        caller.host_sh(prepare)
        self.assert_hook_is_held(caller, hook, cwd=add_linked_work_tree(caller))

    def test_hook_of_a_nested_repository_is_held(self, caller):
        caller.host_sh("git -C sub config core.hooksPath checks")
        self.assert_hook_is_held(caller, "sub/checks/pre-commit", "sub")

    @pytest.mark.parametrize(
        ("prepare", "hook"),
        [
            ("true", ".git/modules/module/hooks/pre-commit"),
            ("git -C module config core.hooksPath checks", "module/checks/pre-commit"),
        ],
    )
    def test_hook_of_a_submodule_is_held(self, caller, prepare, hook):
        add_submodule(caller)
        caller.host_sh(prepare)
        self.assert_hook_is_held(caller, hook, "module")

    @pytest.mark.parametrize(
        "prepare",
        [
            "git -C sub config core.hooksPath ../checks",
            "ln -s ../../../checks/pre-commit sub/.git/hooks/pre-commit",
        ],
        ids=["hooksPath", "link"],
    )
    def test_hook_outside_its_nested_repository_is_held(self, caller, prepare):
        assert caller.host_sh(prepare).status == 0
        self.assert_hook_is_held(caller, "checks/pre-commit", "sub")

    def test_hook_of_a_new_repository_is_held(self, caller):
        caller.sh(f"git init -q new; {write_program('new/.git/hooks/pre-commit')}")
        assert review(caller)["needs_trust"] == ["new/.git/hooks/pre-commit"]


class TestGitSettings:
    @pytest.mark.parametrize(
        "setting",
        [
            "core.fsmonitor ./program",
            "filter.any.clean ./program",
            "alias.st '!./program'",
            "core.hooksPath checks",
            "include.path ../more",
        ],
    )
    def test_git_setting_that_can_run_a_program_is_held_and_shown(self, caller, setting):
        assert caller.sh(f"git config {setting}").output == ""
        assert setting.split()[1].strip("'") in caller.sandtrap("diff").output
        assert_held(caller, ".git/config")

    @pytest.mark.parametrize(
        ("init", "config"),
        [("git init -q new", "new/.git/config"), ("git init -q --bare new", "new/config")],
        ids=["with a work tree", "bare"],
    )
    def test_git_setting_in_a_new_repository_is_held(self, caller, init, config):
        assert caller.sh(f"{init}; git -C new config core.fsmonitor ./program").output == ""
        assert_held(caller, config)

    @pytest.mark.parametrize(
        ("command", "path"),
        [
            ('"$(git rev-parse --show-toplevel)/my tools/f"', "my tools/f"),
            ("$(git rev-parse --show-toplevel)/tools/f %f", "tools/f"),
            ("`pwd`/tools/f", "tools/f"),
            ('"$HOME"/project/tools/f', "tools/f"),
            ("'./my tools/f' %f", "my tools/f"),
            ("./my\\ tools/f", "my tools/f"),
            ("sh -c 'cat|tools/f -x'", "tools/f"),
            ("python3 -u tidy", "tidy"),
            ("uv run tidy.py", "tidy.py"),
        ],
    )
    def test_script_that_a_git_setting_runs_is_held(self, caller, command, path):
        caller.write(path)
        assert caller.host("git", "config", "filter.x.clean", command).status == 0
        assert caller.sh(f"echo new > '{path}'; echo > innocent").output == ""
        assert review(caller)["needs_trust"] == [path]

    def test_file_named_like_a_word_of_a_git_setting_applies_freely(self, caller):
        caller.host_sh(
            "git config filter.lfs.clean 'git-lfs clean -- %f'; "
            "git config credential.helper store; touch clean store"
        )
        assert_applies_freely(caller, "echo new | tee clean store")

    def test_setting_in_a_file_that_git_includes_is_held(self, caller):
        caller.host_sh("git config include.path ../shared.gitconfig")
        assert caller.sh("git config --file shared.gitconfig core.fsmonitor ./program").output == ""
        assert_held(caller, "shared.gitconfig")

    def test_head_that_turns_applied_settings_into_a_repository_is_held(self, caller):
        caller.host_sh("git init -q --bare new; git -C new config core.pager ./x; rm new/HEAD")
        assert caller.sh("echo 'ref: refs/heads/main' > new/HEAD").output == ""
        assert refusal_of_apply(caller)["code"] == "needs_trust"

    def test_git_setting_that_the_host_already_had_does_not_hold_a_harmless_edit(self, caller):
        caller.host_sh("git config alias.st '!git status'")
        assert_applies_freely(caller, "git remote add origin ../upstream")


class TestFilesThatToolsStartProgramsFrom:
    FILES = (".claude/settings.json", ".mcp.json", ".vscode/tasks.json", ".pre-commit-config.yaml")

    @pytest.mark.parametrize("path", FILES)
    def test_new_file_that_a_tool_starts_programs_from_is_held(self, caller, path):
        assert caller.sh(f"{write_program(path)}; echo > innocent").output == ""
        assert review(caller)["needs_trust"] == [path]
        assert_held(caller, path)

    @pytest.mark.parametrize(
        ("link", "target", "path"),
        [
            ("app/.envrc", "env.sh", "app/env.sh"),
            (".husky/pre-commit", "../tools/check", "tools/check"),
            ("app/.claude", "../shared", "shared/settings.json"),
        ],
    )
    def test_file_that_a_linked_tool_file_leads_to_is_held(self, caller, link, target, path):
        caller.host_sh(f"mkdir -p app .husky tools shared; touch {path}; ln -s {target} {link}")
        assert caller.sh(f"echo new | tee {path} > shared/notes").output == ""
        assert review(caller)["needs_trust"] == [path]

    def test_git_init_does_not_excuse_a_tool_file_as_a_clone_does(self, caller):
        script = 'git init -q new; git clone -q "file://$PWD" clone'
        assert caller.sh(f"{script}; touch new/.mcp.json clone/.mcp.json").output == ""
        assert review(caller)["needs_trust"] == ["new/.mcp.json"]

    def test_files_beneath_node_modules_apply_freely(self, caller):
        writes = [write_program(f"node_modules/package/{path}") for path in self.FILES]
        assert_applies_freely(caller, "; ".join(writes))

    def test_deleting_held_files_applies_freely(self, caller):
        held = [*self.FILES, ".envrc", ".git/hooks/pre-commit"]
        caller.host_sh("; ".join(map(write_program, held)))
        assert_applies_freely(caller, f"rm {' '.join(held)}")

    def test_profile_adds_to_the_files_that_need_trust(self, caller):
        profile = caller.write(caller.elsewhere / "p.toml", 'workspace.needs_trust = ["ci/*.yml"]')
        script = "mkdir ci; touch ci/job.yml ci/notes.txt .mcp.json"
        assert caller.sh(script, "-p", profile).output == ""
        assert review(caller)["needs_trust"] == [".mcp.json", "ci/job.yml"]
        assert_held(caller, "ci/job.yml")


class TestHarmlessWork:
    LOCAL = "git -c protocol.file.allow=always"
    MERGE = (
        "git checkout -qb side; echo side > file; git commit -qam side; git checkout -q main; "
        "echo main > file; git commit -qam main; git merge -q side"
    )

    @pytest.mark.parametrize(
        "script",
        [
            "git init -q new",
            "git init -q --bare new.git",
            'git clone -q "file://$PWD" clone',
            "git remote add origin https://mock.test/project.git",
            f'{LOCAL} submodule add -q "file://$PWD" module',
            "git worktree add -q tree",
            f"{MERGE} -X ours -m merged",
            f"{MERGE} || test -e .git/MERGE_HEAD",
            "echo two >> file; git stash -q",
            "rm -rf sub",
        ],
        ids=[
            *("init", "bare init", "clone", "remote add", "submodule add", "worktree add"),
            *("merge", "unfinished merge", "stash", "deleting a nested repository"),
        ],
    )
    def test_harmless_git_command_applies_freely(self, caller, script):
        assert_applies_freely(caller, script)
        assert caller.host("git", "status").status == 0

    def test_git_init_of_the_workspace_itself_applies_freely(self, caller):
        caller.host_sh("rm -rf .git sub")
        assert_applies_freely(caller, "git init -q; git add .; git commit -qm ours")
        assert subjects(caller) == ["ours"]

    @pytest.mark.parametrize("repository", ["reftable"], indirect=True)
    def test_commit_with_reftable_applies_freely(self, caller):
        assert_applies_freely(caller, "echo two >> file; git commit -qam second")
        assert subjects(caller) == ["second", "first"]

    def test_commit_in_a_submodule_applies_freely(self, caller):
        module = add_submodule(caller)
        assert_applies_freely(caller, "cd module; echo two >> file; git commit -qam second")
        assert subjects(caller, cwd=module) == ["second", "first"]

    def test_virtual_environment_applies_freely(self, caller):
        assert_applies_freely(caller, "python3 -m venv --without-pip .venv")
        prefix = caller.host(".venv/bin/python", "-c", "import sys; print(sys.prefix)").output
        assert prefix == str(caller.workspace / ".venv")

    @pytest.mark.parametrize("link", [".venv/bin/other", ".venv/bin/python3"])
    def test_virtual_environment_does_not_excuse_other_links_out(self, caller, link):
        secret = caller.write(caller.home / ".ssh/key", "dummy")
        assert (
            caller.sh(f"python3 -m venv --without-pip .venv; ln -sf {secret} {link}").output == ""
        )
        assert_held(caller, link)
