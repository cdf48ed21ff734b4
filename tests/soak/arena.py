"""The directory in which the soak runs sandtrap."""

import subprocess
from pathlib import Path

DEADLINE = 120


class SoakError(Exception):
    pass


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise SoakError(f"{what}: {found!r}, where {wanted!r} was expected")


class Arena:
    """Everything that sandtrap may write lies beneath `root`."""

    def __init__(self, root: Path, binary: Path) -> None:
        self.root = root
        self.binary = binary
        self.workspace = root / "home/project"
        self.environment = {"PATH": "/usr/bin:/bin"}
        self.workspace.mkdir(parents=True)
        (self.workspace / ".env").write_text("dummy-secret")
        for variable, name in ("HOME", "home"), ("TMPDIR", "tmp"), ("XDG_RUNTIME_DIR", "run"):
            (root / name).mkdir(exist_ok=True)
            self.environment[variable] = str(root / name)

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self.binary, *arguments],
            cwd=self.workspace,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def output_of(self, *arguments: str) -> str:
        status, output = finish(self.start(*arguments))
        expect(status, 0, f"the status of {arguments}, which printed {output!r}")
        return output


def finish(process: subprocess.Popen[bytes], feed: str = "") -> tuple[int, str]:
    """Also waits for whatever else holds the output open."""
    output, _ = process.communicate(feed.encode(), timeout=DEADLINE)
    return process.returncode, output.decode(errors="replace").strip()
