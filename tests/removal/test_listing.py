"""The protections, the source and the security page keep in step."""

import re
import subprocess
import sys

import pytest

from prepare import PROJECT, switched_sources
from protections import PROTECTIONS, TESTS, name_of


def test_code_of_each_protection_is_in_the_source():
    switches = sum(text.count("removed_protection ==") for text in switched_sources().values())
    assert switches == len(PROTECTIONS)


@pytest.mark.parametrize("suite", ["e2e", "guest"])
def test_each_test_exists(suite):
    tests = [test for test in TESTS if test.startswith(suite)]
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--collect-only", *tests]
    subprocess.run(command, cwd=PROJECT / "tests", check=True)


def test_security_page_names_the_same_tests():
    named = re.findall(r"`(test_\w+)`", (PROJECT / "docs/security.md").read_text())
    assert named == [name_of(test) for test in TESTS]
