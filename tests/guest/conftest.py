"""Fixtures of the tests that tests/guest/run starts, as root, inside the guest."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

import callers
from callers import Caller

sys.path.append(str(Path(__file__).parents[1] / "e2e"))

from harness.kinds import kind_of_run  # noqa: F401


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "callers(*names): run as these callers only")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "caller" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("callers")
    names = marker.args if marker else callers.ALL_NAMES
    if unknown := set(names) - set(callers.ALL_NAMES):
        raise pytest.UsageError(f"{metafunc.definition.nodeid}: no such caller: {unknown}")
    metafunc.parametrize("caller", names, indirect=True)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Leave to the other boot the tests whose caller only it has."""
    if available := callers.available():
        absent = [name for name in callers.ALL_NAMES if name not in available]
        elsewhere = [item for item in items if _caller_name(item) in absent]
        config.hook.pytest_deselected(items=elsewhere)
        items[:] = [item for item in items if item not in elsewhere]


def _caller_name(item: pytest.Item) -> object:
    return item.callspec.params.get("caller") if hasattr(item, "callspec") else None


@pytest.fixture(scope="session", autouse=True)
def _only_in_the_guest() -> None:
    if not callers.available():
        pytest.skip("changes cgroups and exhausts the machine: start it with tests/guest/run")


@pytest.fixture
def caller(request: pytest.FixtureRequest) -> Caller:
    """Each caller of this boot in turn, or those that the `callers` marker names."""
    return callers.available()[request.param]()


@pytest.fixture
def workspace(caller: Caller) -> Iterator[Path]:
    """An empty directory on the disk that belongs to the caller."""
    with tempfile.TemporaryDirectory(dir=caller.home) as directory:
        os.chown(directory, caller.uid, caller.user.pw_gid)
        yield Path(directory)
