"""Copy the project to DIRECTORY, with a switch around each protection.

One build then serves for all: the program reads which protection to do without as it starts.
"""

import subprocess
import sys
from pathlib import Path

from protections import PROTECTIONS, TESTS

PROJECT = Path(__file__).resolve().parents[2]
SWITCH_FILE = Path("/run/removed-protection")
PRELUDE = f"""
#ifndef REMOVED_PROTECTION
#define REMOVED_PROTECTION
#include <cstdio>
inline const int removed_protection = [] {{
  int number = -1;
  if (std::FILE* file = std::fopen("{SWITCH_FILE}", "r")) {{
    if (std::fscanf(file, "%d", &number) != 1) number = -1;
    std::fclose(file);
  }}
  return number;
}}();
#endif
"""


def switched_sources() -> dict[Path, str]:
    sources: dict[Path, str] = {}
    for protection in PROTECTIONS:
        number = TESTS.index(protection.test)
        name = Path("src", protection.source)
        text = sources.get(name) or PRELUDE + (PROJECT / name).read_text()
        if text.count(protection.code) != 1:
            raise ValueError(f"{name} must hold exactly once: {protection.code}")
        switch = protection.switch.replace("REMOVED", f"(removed_protection == {number})")
        sources[name] = text.replace(protection.code, switch.replace("@", protection.code))
    return sources


def copy_project(destination: Path) -> None:
    switched = switched_sources()
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=PROJECT, text=True
    )
    for name in map(Path, filter(None, listing.split("\0"))):
        content = switched[name].encode() if name in switched else (PROJECT / name).read_bytes()
        copy = destination / name
        # An untouched file is not compiled again.
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            copy.chmod((PROJECT / name).stat().st_mode)


if __name__ == "__main__":
    copy_project(Path(sys.argv[1]))
