"""Running into walls under --save-profile, and following its proposals as a user would."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness.caller import Caller

MOST_ROUNDS = 3


def profile_of(caller: Caller) -> Path:
    return caller.root / "proposed.toml"


def saved_profile(caller: Caller) -> dict[str, Any]:
    return tomllib.loads(profile_of(caller).read_text())


def mend_by_proposals(caller: Caller, arguments: list[object], cause: str, **how: Any) -> None:
    """The run must fail, name `cause` at the top of its report, and succeed after few rounds."""
    save = ["--json", "--changes", "discard", "--save-profile", profile_of(caller)]
    result = caller.run(*save, *arguments, **how).json
    assert result["exit_code"] != 0
    assert any(cause in line for line in result["explanation"][:3]), result["explanation"]
    for _ in range(MOST_ROUNDS):
        result = caller.run("-p", profile_of(caller), *save, *arguments, **how).json
        if result["exit_code"] == 0:
            return
    raise AssertionError(f"{result['stderr']}\n{profile_of(caller).read_text()}")


TRY_ALL = """
import os, sys
for mode, path in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        open(os.path.expanduser(path), mode).close()
    except OSError:
        pass
sys.exit(1)
"""


def try_files(caller: Caller, *modes_and_paths: object, options: Iterable[object] = ()) -> Any:
    save = ["--json", "--save-profile", profile_of(caller), *options]
    return caller.run(*save, "--", "python3", "-Ic", TRY_ALL, *modes_and_paths).json


def file_hints(result: Any) -> dict[str, str]:
    return {each["target"]: each["hint"] for each in result["denied"] if each["kind"] == "file"}
