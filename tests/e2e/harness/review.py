"""What the tests of diff and apply share."""

import pytest

from harness.files import fingerprint

GIT = "git -c user.name=Tester -c user.email=tester@mock.test"

either_mode = pytest.mark.usefixtures("in_either_mode")


def changes(caller, *arguments, **how):
    listed = caller.sandtrap("diff", "--json", *arguments, **how).json["changes"]
    return {each["path"]: each["kind"] for each in listed}


def sessions(caller):
    return [each["name"] for each in caller.sandtrap("session", "ls", "--json").json["sessions"]]


def refusal_of_apply(caller, *arguments):
    before = fingerprint(caller.workspace)
    outcome = caller.sandtrap("apply", "--json", *arguments)
    assert (outcome.status, fingerprint(caller.workspace)) == (1, before)
    return outcome.json["error"]
