"""A caller's state directory, as the tests of listing and pruning change it."""

import json
import os
from pathlib import Path


def registry(caller) -> Path:
    return caller.home / ".local/state/sandtrap/sessions"


def keep_run(caller, **how) -> str:
    return caller.sh("echo > new", "--json", **how).json["session"]


def edit_info(caller, name, **fields) -> None:
    path = registry(caller) / name / "session.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def clone_info(caller, name, count, **fields) -> list[str]:
    """Sessions that have only a session.json, each a millisecond older than the one before."""
    info = json.loads((registry(caller) / name / "session.json").read_text()) | fields
    clones = [f"{name}.{number:05}" for number in range(count)]
    for clone in clones:
        info["created"] -= 1
        directory = registry(caller) / clone
        directory.mkdir()
        os.chown(directory, caller.uid, caller.gid)
        (directory / "session.json").write_text(json.dumps(info))
    return clones
