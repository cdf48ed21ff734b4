"""Turn the profiles and the Python runner into C++, so that the binary needs no data file.

The toolchain rules become a table rather than text, because every launch consults them and
parsing would cost it time.
"""

import argparse
import json
import sys
import tomllib
from pathlib import Path

TEXT_KEYS = ("program", "marker", "follow_links")
LIST_KEYS = ("roots", "writable", "readable", "secrets", "env")


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def file_entry(name: str, path: Path) -> str:
    return f"{{{literal(name)}, {literal(path.read_text(encoding='utf-8'))}}}"


def rule_entry(name: str, rule: dict[str, object]) -> str:
    unknown = set(rule) - {*TEXT_KEYS, *LIST_KEYS}
    if unknown:
        sys.exit(f"toolchain rule {name}: unknown keys {sorted(unknown)}")
    fields = {"name": name} | {key: str(rule.get(key, "")) for key in TEXT_KEYS}
    for key in LIST_KEYS:
        items = rule.get(key, [])
        if not isinstance(items, list) or any(" " in item for item in items):
            sys.exit(f"toolchain rule {name}: {key} must be a list of words")
        fields[key] = " ".join(items)
    return "{" + ", ".join(f".{key} = {literal(text)}" for key, text in fields.items()) + "}"


def table(element: str, function: str, entries: list[str]) -> str:
    rows = "".join(f"      {entry},\n" for entry in entries)
    return (
        f"std::span<const {element}> sandtrap::{function}() {{\n"
        f"  static constexpr {element} kTable[] = {{\n{rows}  }};\n"
        "  return kTable;\n}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("rules", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    rules = tomllib.loads(arguments.rules.read_text(encoding="utf-8"))
    profiles = [file_entry(path.stem, path) for path in arguments.files if path.suffix == ".toml"]
    runner = [
        file_entry(path.as_posix().rpartition("/runner/")[2], path)
        for path in arguments.files
        if path.suffix == ".py"
    ]
    toolchains = [rule_entry(name, rule) for name, rule in rules.items()]
    arguments.output.write_text(
        '#include "host/toolchain_rules.hpp"\n#include "policy/embedded.hpp"\n'
        + table("sandtrap::EmbeddedFile", "builtin_profiles", profiles)
        + table("sandtrap::EmbeddedFile", "runner_files", runner)
        + table("sandtrap::ToolchainRule", "toolchain_rules", toolchains),
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()
