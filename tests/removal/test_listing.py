"""The protections, the source and the security page keep in step."""

import re

from prepare import PROJECT, switched_sources
from protections import PROTECTIONS, TESTS, name_of


def test_code_of_each_protection_is_in_the_source():
    switches = sum(text.count("removed_protection ==") for text in switched_sources().values())
    assert switches == len(PROTECTIONS)


def test_each_test_exists():
    for test in TESTS:
        source = (PROJECT / "tests" / test.partition("::")[0]).read_text()
        assert f"def {name_of(test)}(" in source


def test_security_page_names_the_same_tests():
    named = re.findall(r"`(test_\w+)`", (PROJECT / "docs/security.md").read_text())
    assert named == [name_of(test) for test in TESTS]
