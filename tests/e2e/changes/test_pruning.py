"""Which kept runs go by themselves, and how sandtrap tells of it."""

import shutil

import pytest

from harness.review import changes, sessions
from harness.state import clone_info, edit_info, keep_run, registry

EXPIRED = {"created": 1}
HUGE = {"size": 3 << 30}


@pytest.mark.parametrize("fields", [EXPIRED, HUGE], ids=["age", "size"])
def test_pruning_removes_only_automatic_sessions(caller, fields):
    caller.sandtrap("session", "create", "run-named")
    old, recent = keep_run(caller), keep_run(caller)
    edit_info(caller, "run-named", **fields)
    edit_info(caller, old, **fields)
    assert caller.sandtrap("session", "prune").lines == [old]
    assert sessions(caller) == [recent, "run-named"]


@pytest.mark.only_as("unprivileged")
def test_runs_prune_their_own_workspace_and_spare_other_workspaces(caller):
    other = keep_run(caller, cwd=caller.elsewhere)
    kept = [keep_run(caller) for _ in range(55)]
    assert sessions(caller) == sorted([other, *kept[5:]])
    assert caller.sandtrap("apply", cwd=caller.elsewhere).status == 0
    assert (caller.elsewhere / "new").exists()


def test_pruning_bounds_count_for_each_workspace(caller):
    for place in (caller.elsewhere, caller.workspace):
        name = keep_run(caller, cwd=place)
        clone_info(caller, name, 49)
        edit_info(caller, name, size=3 << 29)
    assert caller.sandtrap("session", "prune").lines == []


def test_run_leaves_another_workspaces_expired_run_until_that_workspace_is_gone(caller):
    other = keep_run(caller, cwd=caller.elsewhere)
    recent = keep_run(caller, cwd=caller.elsewhere)
    edit_info(caller, other, **EXPIRED)
    keep_run(caller)
    assert other in sessions(caller)
    shutil.rmtree(caller.elsewhere)
    keep_run(caller)
    assert {other, recent} & set(sessions(caller)) == {recent}


def test_run_finds_its_workspaces_runs_among_thousands(caller):
    caller.sandtrap("session", "create", "named")
    clone_info(caller, "named", 2000)
    old = keep_run(caller)
    edit_info(caller, old, **EXPIRED)
    keep_run(caller)
    assert not (registry(caller) / old).exists()


@pytest.mark.parametrize(
    "use",
    ["run -s {} -- true", "python -s {} -c 1", "fs -s {} ls", "kv -s {} set a b", "kv -s {} ls"],
)
def test_run_that_was_continued_by_name_is_not_pruned(caller, use):
    name = keep_run(caller)
    assert caller.sandtrap(*use.format(name).split()).status == 0
    caller.sandtrap("session", "stop", name)
    edit_info(caller, name, **EXPIRED)
    assert caller.sandtrap("session", "prune").lines == []
    assert changes(caller) == {"new": "added"}


def test_looking_at_a_run_does_not_continue_it(caller):
    name = keep_run(caller)
    for look in (f"diff -s {name}", f"session show {name}", "session ls"):
        assert caller.sandtrap(*look.split()).status == 0
    edit_info(caller, name, **EXPIRED)
    assert caller.sandtrap("session", "prune").lines == [name]


def test_run_tells_only_a_terminal_what_it_pruned(caller, terminal):
    edit_info(caller, keep_run(caller), **EXPIRED)
    assert caller.sh("echo > new").stderr == ""
    [name] = sessions(caller)
    edit_info(caller, name, **EXPIRED)
    assert f"the kept run {name} was pruned" in terminal.run("sandtrap run -- touch new")


@pytest.mark.parametrize("verb", ["diff", "apply"])
@pytest.mark.parametrize(
    ("fields", "reason"), [(EXPIRED, "more than 7 days old"), (HUGE, "more than 2G")], ids=str
)
def test_pruned_run_is_explained_until_discard(caller, verb, fields, reason):
    name = keep_run(caller)
    edit_info(caller, name, **fields)
    keep_run(caller)
    caller.sandtrap("discard", cwd=caller.elsewhere)
    error = caller.sandtrap(verb, "-s", name, "--json").json["error"]
    assert error["code"] == "session_not_found"
    assert f"{name} was pruned at 2" in error["message"] and reason in error["message"]
    caller.sandtrap("discard")
    assert "there is no session" in caller.sandtrap(verb, "-s", name).complaint(1)


def test_record_of_pruned_runs_is_bounded_for_each_workspace(caller):
    other = keep_run(caller, cwd=caller.elsewhere)
    edit_info(caller, other, **EXPIRED)
    caller.sandtrap("session", "prune")
    clone_info(caller, keep_run(caller), 249)
    assert len(caller.sandtrap("session", "prune").lines) == 200
    assert len((registry(caller).parent / "pruned").read_text().splitlines()) == 51
    assert "was pruned" in caller.sandtrap("diff", "-s", other).complaint(1)
