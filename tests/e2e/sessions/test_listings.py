"""A listing of sessions is whole, or it is an error."""

import resource

import pytest

from harness.caller import finish
from harness.review import changes, sessions
from harness.state import clone_info, edit_info, keep_run, registry

LISTINGS = ["session ls", "session prune", "diff", "apply", "discard", "cache ls", "cache prune"]


def with_descriptors(count):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))}


def make_environment(caller, user):
    caller.write(registry(caller) / user / "packages", "entry")
    return caller.mkdir(caller.home / ".cache/sandtrap/environments/entry")


def test_thousands_of_sessions_need_few_descriptors(caller):
    few = with_descriptors(32)
    caller.sandtrap("session", "create", "named")
    named = clone_info(caller, "named", 1500)
    environment = make_environment(caller, named[-1])
    name = keep_run(caller)
    older = clone_info(caller, name, 500)

    assert len(caller.sandtrap("session", "ls", **few).lines) == 2002
    assert changes(caller, **few) == {"new": "added"}
    assert f"used by {named[-1]}" in caller.sandtrap("cache", "ls", **few).output
    assert caller.sandtrap("cache", "prune", **few).lines == [] and environment.exists()
    assert caller.sandtrap("session", "prune", **few).lines == older[49:]
    assert caller.sandtrap("apply", "--json", **few).json["session"] == name
    assert caller.sandtrap("discard", "--json", **few).json["removed"] == older[:49]


@pytest.mark.parametrize("listing", ["session ls", "diff --json", "cache ls"])
def test_too_few_descriptors_never_shorten_a_listing(caller, listing):
    make_environment(caller, keep_run(caller))
    whole = caller.sandtrap(*listing.split()).output
    outcomes = [caller.sandtrap(*listing.split(), **with_descriptors(n)) for n in range(4, 24)]
    assert {each.status for each in outcomes} == {0, 125}
    assert {each.output for each in outcomes if each.status == 0} == {whole}


@pytest.mark.only_as("unprivileged")
@pytest.mark.parametrize("listing", LISTINGS)
@pytest.mark.parametrize("part", ["..", ".", "session.json"])
def test_session_that_cannot_be_read_is_an_error(caller, listing, part):
    name = keep_run(caller)
    environment = make_environment(caller, name)
    (registry(caller) / name / part).chmod(0)
    assert "Permission denied" in caller.sandtrap(*listing.split()).complaint()
    assert environment.exists()


def test_damaged_run_keeps_its_row_and_its_packages_and_is_named_in_a_warning(caller):
    damaged = keep_run(caller, cwd=caller.elsewhere)
    environment = make_environment(caller, damaged)
    (registry(caller) / damaged / "session.json").write_text("{")
    keep_run(caller)
    assert f"the session {damaged} is damaged" in caller.sandtrap("session", "ls").output
    outcome = caller.sandtrap("diff")
    assert "b/new" in outcome.output and f"sandtrap session rm {damaged}" in outcome.stderr
    assert caller.sandtrap("cache", "prune").lines == [] and environment.exists()


def test_run_of_a_newer_format_stops_only_its_own_workspaces_review(caller):
    newer = keep_run(caller, cwd=caller.elsewhere)
    edit_info(caller, newer, format=99)
    assert sessions(caller) == [newer]
    outcome = caller.sandtrap("diff")
    assert (outcome.status, outcome.stderr) == (0, "")
    assert "format version 99" in caller.sandtrap("apply", cwd=caller.elsewhere).complaint()
    assert "format version 99" in caller.sandtrap("cache", "prune").complaint()


def test_sessions_that_are_removed_during_a_listing_are_no_error(caller):
    name = keep_run(caller, cwd=caller.elsewhere)
    clone_info(caller, name, 400)
    removal = caller.start_on_host(caller.binary, "discard", cwd=caller.elsewhere)
    for _ in range(200):
        rows = caller.sandtrap("session", "ls", "--json").json["sessions"]
        assert [row for row in rows if "error" in row] == []
        if not rows:
            break
    assert (finish(removal).status, sessions(caller)) == (0, [])
