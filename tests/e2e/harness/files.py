"""Evidence that a host tree did not change."""

import hashlib
import os
import stat
from pathlib import Path


def fingerprint(root: Path) -> dict[str, tuple[object, ...]]:
    """Includes directories' times, which betray a file that was made and removed again."""
    return {str(path.relative_to(root)): _describe(path) for path in [root, *root.rglob("*")]}


def _describe(path: Path) -> tuple[object, ...]:
    status = path.lstat()
    content = None
    if stat.S_ISREG(status.st_mode):
        content = hashlib.sha256(path.read_bytes()).hexdigest()
    elif stat.S_ISLNK(status.st_mode):
        content = os.readlink(path)
    return stat.filemode(status.st_mode), status.st_uid, status.st_gid, status.st_mtime_ns, content


def contents(root: Path) -> dict[str, tuple[str, object]]:
    """Each path's kind, permissions and bytes: what a copy must keep."""
    described = {str(path.relative_to(root)): _describe(path) for path in root.rglob("*")}
    return {name: (mode, content) for name, (mode, *_, content) in described.items()}
