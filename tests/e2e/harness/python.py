"""Calls of `sandtrap python`."""

import os
import shutil
from pathlib import Path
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


def use_python(caller, version):
    """Puts that version first on PATH, and returns the options that show it."""
    versions = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    found = [*versions.glob(f"{version}.*/bin/python3"), shutil.which(f"python{version}")]
    if not found[0]:
        pytest.skip(f"Python {version} is not installed")
    caller.prepend_to_path(Path(found[0]).parent)
    return ["--ro", Path(found[0]).parents[1]]
