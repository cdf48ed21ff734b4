"""Calls of `sandtrap python`."""

from textwrap import dedent

import pytest

S = ["-s", "s"]

# The three ways in which code is run, which must agree.
every_way = pytest.mark.parametrize("way", [[], S, [*S, "--fresh"]], ids=["cold", "warm", "fresh"])


def execute(caller, code, *options, **how):
    return caller.sandtrap("python", *options, "-c", dedent(code).lstrip("\n"), **how)


def result_of(caller, code, *options, **how):
    outcome = execute(caller, code, "--json", *options, **how)
    assert outcome.status == outcome.json["exit_code"]
    return outcome.json


def value_of(caller, code, *options, **how):
    result = result_of(caller, code, *options, **how)
    assert result["exit_code"] == 0, result
    return result["python"]["value"]
