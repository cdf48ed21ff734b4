"""The fixture `in_every_kind_of_run` really gives each kind of run."""

import pytest

from harness.kinds import Kind

pytestmark = pytest.mark.usefixtures("in_every_kind_of_run")


def test_fixture_gives_a_session_unless_the_kind_is_single(caller):
    result = caller.run("--json", "--", "true").json
    assert result["session"] == (None if caller.kind is Kind.SINGLE else caller.latest_session)


def test_only_a_warm_probe_runs_in_the_sessions_interpreter(caller):
    pid = caller.python("import os; print(os.getpid())").output
    if caller.kind is not Kind.SINGLE:
        later = ["python", "-s", caller.latest_session, "-c", "import os; print(os.getpid())"]
        assert (caller.sandtrap(*later).output == pid) == (caller.kind is Kind.WARM)
    is_in_runner = caller.python("import sys; print('sandtrap_runner' in sys.modules)").output
    assert is_in_runner == str(caller.kind is Kind.WARM)
