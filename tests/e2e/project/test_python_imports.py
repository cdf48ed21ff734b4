"""No Python module imports itself by way of others, wherever in the file the import stands."""

import ast
import graphlib
from collections.abc import Iterator
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[3] / "src"
PACKAGES = ["interpreter/runner/sandtrap_runner", "python/sandtrap_client"]


def file_of(module: Path) -> Path | None:
    candidates = [module.with_suffix(".py"), module / "__init__.py"]
    return next((file for file in candidates if file.is_file()), None)


def imported_by(file: Path, package: Path) -> Iterator[Path | None]:
    """None stands for a module outside the package."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield file_of(package.parent.joinpath(*alias.name.split(".")))
        elif isinstance(node, ast.ImportFrom):
            base = file.parents[node.level - 1] if node.level else package.parent
            module = base.joinpath(*(node.module or "").split("."))
            for alias in node.names:
                yield file_of(module / alias.name) or file_of(module)


def import_order(package: Path) -> list[Path]:
    """Raises a CycleError that lists the files of a circle."""
    graph = {file: set(filter(None, imported_by(file, package))) for file in package.rglob("*.py")}
    assert any(graph.values())
    return list(graphlib.TopologicalSorter(graph).static_order())


@pytest.mark.parametrize("package", PACKAGES)
def test_package_has_no_import_circle(package):
    assert SOURCE / package / "__init__.py" in import_order(SOURCE / package)


@pytest.mark.parametrize(
    "statement",
    [
        "def later():\n    from .first import name",
        "if TYPE_CHECKING:\n    from . import first",
        "import sample.first",
    ],
)
def test_import_circle_is_found_wherever_it_hides(tmp_path, statement):
    package = tmp_path / "sample"
    package.mkdir()
    (package / "first.py").write_text("from .second import name")
    (package / "second.py").write_text(statement)
    with pytest.raises(graphlib.CycleError):
        import_order(package)
