"""A session keeps the policy that a released binary gave it."""


def test_session_of_the_first_agent_profile_warns_that_nested_files_are_shown(caller, released):
    caller.write(".env", "dummy\n")
    released("session", "create", "s", "-p", "agent")
    outcome = caller.sh("cat .env || echo hidden", "-s", "s", "-p", "agent")
    assert outcome.output == "hidden"
    assert "only at the top of the workspace" in outcome.stderr


def test_policy_mismatch_shows_a_percentage_as_it_is_written(caller, released):
    released("session", "create", "s")
    assert 'limits.disk = "25%",' in caller.sh("true", "-s", "s", "--disk", "1G").stderr
