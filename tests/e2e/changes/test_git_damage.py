"""Neither apply nor undo leaves the host's repository in a state that git would not have made."""

import pytest

from harness.repository import (
    add_linked_work_tree,
    assert_whole,
    commit_on,
    make_repository,
    refs,
    subjects,
)
from harness.review import (
    apply,
    changes,
    edit_host_during,
    either_mode,
    next_tick,
    refusal_of_apply,
    refusal_of_undo,
    review,
    single_or_session,
    undo,
)

APPLY = ["--changes", "apply"]
COMMIT = "echo ours >> file; git commit -qam ours"
PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"

either_ref_format = pytest.mark.parametrize("repository", ["files", "reftable"], indirect=True)


@pytest.fixture(autouse=True)
def repository(request, caller):
    make_repository(caller, getattr(request, "param", "files"))


def inside(caller, script, *options, **how):
    outcome = caller.sh(script, *options, **how)
    assert outcome.status == 0, outcome.stderr


def on_host(caller, script, **how):
    next_tick()
    return caller.host_sh(script, **how).lines


class TestLinkedWorkTrees:
    @either_mode
    @single_or_session
    def test_pruning_a_work_tree_that_the_sandbox_cannot_see_is_no_change(self, caller, where):
        linked = add_linked_work_tree(caller)
        inside(caller, "git worktree prune; test ! -e .git/worktrees; echo > new", *where)
        assert changes(caller, *where) == {"new": "added"}
        apply(caller, *where)
        assert subjects(caller, cwd=linked) == ["first"]

    def test_pruning_from_a_linked_work_tree_spares_its_sibling(self, caller):
        linked = add_linked_work_tree(caller)
        on_host(caller, "git worktree add -q ../sibling")
        inside(caller, "git worktree prune", *APPLY, cwd=linked)
        assert subjects(caller, cwd=caller.home / "sibling") == ["first"]

    def test_work_trees_that_are_really_gone_are_pruned(self, caller):
        add_linked_work_tree(caller)
        on_host(caller, "git worktree add -q ../gone; rm -r ../gone; git worktree add -q inner")
        inside(caller, "git worktree remove inner; git worktree prune; git branch -qd inner gone")
        apply(caller, "--trust")
        assert on_host(caller, "ls .git/worktrees") == ["linked"]
        assert refs(caller).keys() == {"main", "side"}

    def test_deleting_the_branch_of_an_unseen_work_tree_conflicts(self, caller):
        add_linked_work_tree(caller)
        inside(caller, "git worktree prune; git branch -qd side")
        assert "refs/heads/side is checked out" in refusal_of_apply(caller)["message"]


@either_ref_format
class TestCheckouts:
    @single_or_session
    @pytest.mark.parametrize(
        ("ours", "theirs", "reason"),
        [
            ("git branch -qd side", "git checkout -q side", "side is checked out"),
            (COMMIT, "git checkout -q side", "main is no longer checked out"),
            ("git checkout -qb new", "echo 2 > other; git commit -qam 2", "at another commit"),
        ],
        ids=["deleted branch", "commit", "checkout"],
    )
    def test_host_that_moved_its_head_conflicts(self, caller, where, ours, theirs, reason):
        on_host(caller, "git branch side")
        inside(caller, ours, *where)
        on_host(caller, theirs)
        assert reason in refusal_of_apply(caller, *where)["message"]

    def test_checkout_on_the_host_during_the_command_conflicts(self, caller):
        edit_host_during(caller, COMMIT, "git checkout -qb side")
        assert "main is no longer checked out" in refusal_of_apply(caller)["message"]

    def test_checkout_and_commit_are_undone_unless_the_host_has_left_the_branch(self, caller):
        inside(caller, f"git checkout -qb new; {COMMIT}", *APPLY)
        on_host(caller, "git checkout -qb side")
        assert "new is no longer checked out" in refusal_of_undo(caller)["message"]
        on_host(caller, "git checkout -q new")
        undo(caller)
        assert on_host(caller, "git status -sb") == ["## main"]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("echo 2 > file; git stash -q", "git stash drop -q"),
        (commit_on("doomed", "doomed"), "git branch -qD doomed"),
        ("echo 2 > file; git add file", "git reset -q"),
    ],
    ids=["stash", "branch", "index"],
)
def test_undo_never_restores_what_names_pruned_objects(caller, theirs, ours):
    on_host(caller, theirs)
    inside(caller, f"{ours}; echo > new", *APPLY)
    on_host(caller, PRUNE)
    assert "objects that the host no longer has" in refusal_of_undo(caller)["message"]
    forced = caller.sandtrap("undo", "--force")
    assert (forced.status, "they stay as they are" in forced.stderr) == (0, True)
    assert not (caller.workspace / "new").exists()
    assert_whole(caller)


def test_applied_index_keeps_its_time_so_that_git_checks_racy_files(caller):
    inside(caller, "git rm -q --cached other; touch -d @1000000000 .git/index", *APPLY)
    assert (caller.workspace / ".git/index").stat().st_mtime == 1000000000


@pytest.mark.parametrize(
    ("repository", "name"),
    [
        *[("files", name) for name in ("index", "HEAD", "refs/heads/main", "packed-refs")],
        ("reftable", "reftable/tables.list"),
    ],
    indirect=["repository"],
)
def test_apply_and_undo_refuse_while_git_holds_a_lock(caller, name):
    lock = f".git/{name}.lock"
    on_host(caller, "git branch doomed; git pack-refs --all")
    inside(caller, f"{COMMIT}; git branch -qD doomed; git checkout -qb new")
    caller.write(lock, "")
    assert lock in refusal_of_apply(caller, "--force")["message"]
    (caller.workspace / lock).unlink()
    apply(caller)
    # A deleted branch comes back as a loose ref.
    if name != "packed-refs":
        caller.write(lock, "")
        assert lock in refusal_of_undo(caller, "--force")["message"]


@pytest.mark.parametrize(
    ("theirs", "flags", "history"),
    [
        ("git gc -q", [], ["first"]),
        ("git commit -q --allow-empty -m theirs", ["--force"], ["theirs", "first"]),
    ],
    ids=["gc", "commit"],
)
def test_undo_keeps_all_of_a_new_repository_that_the_host_added_to(caller, theirs, flags, history):
    nested = caller.workspace / "nested"
    script = "git init -q nested; cd nested; echo > new; git add .; git commit -qm first"
    inside(caller, script, *APPLY)
    on_host(caller, theirs, cwd=nested)
    outcome = caller.sandtrap("undo", *flags)
    assert (outcome.status, "nested/.git cannot be taken back" in outcome.stderr) == (0, True)
    assert (subjects(caller, cwd=nested), (nested / "new").exists()) == (history, False)
    assert_whole(caller, cwd=nested)


def test_diff_of_a_path_lists_the_commits_that_touch_it(caller):
    script = "echo dummy > key; git add key; git commit -qm add; git rm -q key; git commit -qm drop"
    inside(caller, f"{script}; {COMMIT}")
    assert [each["subject"] for each in review(caller, "key")["commits"]] == ["drop", "add"]
    assert "#   A key" in caller.sandtrap("diff", "key").lines


def test_conflict_at_a_ref_names_the_commit_that_force_would_drop(caller):
    inside(caller, commit_on("both", "ours"))
    [theirs] = on_host(caller, f"{commit_on('both', 'theirs')}; git rev-parse both")
    loss = f"--force drops {theirs} from refs/heads/both"
    assert loss in refusal_of_apply(caller)["message"]
    assert loss in caller.sandtrap("diff").stdout
