"""The folders of src/ are layers, and only the command line prints."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3] / "src"
LAYERS = [
    "base",
    "sys",
    "policy",
    "git",
    "survey",
    "plan",
    "confine",
    "inside",
    "supervise",
    "changes",
    "network",
    "tools",
    "packages",
    "interpreter",
    "session",
    "app",
    "mcp",
    "cli",
]


def includes() -> list[tuple[Path, Path]]:
    """Each source file with each of the project's headers that it includes, relative to src/."""
    found = [
        (file.relative_to(SOURCE), Path(header))
        for file in sorted(SOURCE.rglob("*.[ch]pp"))
        for header in re.findall(r'^\s*#\s*include\s*"(.+?)"', file.read_text(), re.MULTILINE)
    ]
    assert found
    return found


def layer_of(path: Path) -> int:
    assert path.parts[0] in LAYERS and ".." not in path.parts, f"{path} is in no layer"
    return LAYERS.index(path.parts[0])


def test_a_folder_includes_only_from_those_before_it():
    upward = [(file, header) for file, header in includes() if layer_of(header) > layer_of(file)]
    assert upward == []


def test_core_includes_nothing_optional():
    core = {"base", "sys", "policy", "git", "survey", "plan", "confine", "inside", "supervise"}
    used = {header.parts[0] for file, header in includes() if file.parts[0] in core}
    assert used == core


def test_reading_order_names_at_most_fifteen_files_that_exist():
    text = (SOURCE.parent / "docs/architecture.md").read_text()
    files = re.findall(r"^\d+\. `(.+?)`", text.split("\n## ")[1], re.MULTILINE)
    assert 0 < len(files) <= 15
    assert [name for name in files if not (SOURCE / name).is_file()] == []


def test_only_the_command_line_includes_the_console():
    users = {file.parts[0] for file, header in includes() if header == Path("cli/console.hpp")}
    assert users == {"cli"}
