"""A user with a home, a project and a clean environment, who runs things in and out of sandtrap."""

import itertools
import json
import os
import re
import select
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from typing import Any

import pytest

from harness.isolation import ABI_CAP, UNDER_LANDLOCK, as_any_wall, as_spelt_inside
from harness.kinds import Kind
from harness.waiting import DEADLINE

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

# Runs the statements in argv[1] and prints "ok", or the name of the error that stopped them.
ATTEMPT = """
import ctypes, errno, os, socket, sys

def syscall(*arguments):
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.syscall(*map(ctypes.c_long, arguments)) == -1:
        raise OSError(ctypes.get_errno(), "")

try:
    exec(sys.argv[1])
except OSError as error:
    print(errno.errorcode[error.errno])
else:
    print("ok")
"""


def require(*tools: str) -> None:
    for tool in tools:
        if tool == "unshare" and UNDER_LANDLOCK:
            pytest.skip("it needs namespaces for its own set-up")
        if not shutil.which(tool, path=SYSTEM_PATH):
            pytest.skip(f"{tool} is not installed")


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        """What `$(...)` would give, from a command that must have succeeded."""
        assert self.status == 0, f"exit status {self.status}\n{self.stdout}\n{self.stderr}"
        return self.stdout.rstrip("\n")

    @property
    def lines(self) -> list[str]:
        return self.output.splitlines()

    @property
    def output_beside_blanks(self) -> str:
        """The same, of a command that reads blanked secrets too. Landlock refuses to open those."""
        if not UNDER_LANDLOCK:
            return self.output
        assert all(line.endswith(": Permission denied") for line in self.stderr.splitlines())
        return self.stdout.rstrip("\n")

    @property
    def json(self) -> Any:
        assert self.stdout, f"no JSON, exit status {self.status}\n{self.stderr}"
        return json.loads(self.stdout)

    def complaint(self, status: int = 125) -> str:
        """The one message with which sandtrap must have refused to start the command."""
        assert (self.status, self.stdout) == (status, ""), self.stderr
        assert self.stderr.startswith("sandtrap: ")
        assert "\nsandtrap: " not in self.stderr
        return self.stderr


class Caller:
    """Relative paths are relative to the workspace, where commands also start."""

    def __init__(self, uid: int, gid: int, root: Path, binary: Path) -> None:
        self.uid = uid
        self.gid = gid
        self.root = root
        self.binary = binary
        self.home = root / "home"
        self.workspace = self.home / "project"
        self.elsewhere = root / "elsewhere"
        self.mkdir(self.workspace)
        self.mkdir(self.elsewhere)
        self.run_options: list[str] = []
        self.kind = Kind.SINGLE
        self.latest_session = ""
        self._session_names = (f"kind-{number}" for number in itertools.count())
        self.env = {
            "PATH": f"{SYSTEM_PATH}:{binary.parent}",
            "HOME": str(self.home),
            "USER": "tester",
            "LOGNAME": "tester",
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
        }
        if ABI_CAP in os.environ:
            self.env[ABI_CAP] = os.environ[ABI_CAP]

    @property
    def is_root(self) -> bool:
        return self.uid == 0

    @property
    def has_sanitizer(self) -> bool:
        return b"__asan_init" in self.binary.read_bytes()

    def skip_under_sanitizer(self, because: str) -> None:
        if self.has_sanitizer:
            pytest.skip(f"AddressSanitizer {because}")

    @property
    def credentials(self) -> dict[str, Any]:
        """The arguments with which `subprocess` starts a program as this user."""
        if self.uid == os.geteuid():
            return {}
        return {"user": self.uid, "group": self.gid, "extra_groups": []}

    def prepend_to_path(self, *directories: Path) -> None:
        self.env["PATH"] = ":".join([*map(str, directories), self.env["PATH"]])

    def as_planned(self, text: str) -> str:
        """Gives the private places of a sandbox under Landlock the paths that mounts would have."""
        store = r"/[^\s:]*/(?:sandtrap-\d+/\w+|sessions/[\w-]+/files)"
        places = {
            f"workspace/{self.workspace.name}": self.workspace,
            "(?<=files/)workspace": self.workspace,
            "workspace": "/workspace",
            "home": self.home,
            "(?:sandtrap/)?tmp": "/tmp",
            "sandtrap": "/.sandtrap",
        }
        for name, path in places.items() if UNDER_LANDLOCK else ():
            text = re.sub(rf"{store}/{name}\b", str(path), text)
        return text

    def in_home_inside(self, *paths: Path) -> str:
        """Shell words for what stands in for these files of the caller's home."""
        return " ".join(f"~/{path.relative_to(self.home)}" for path in paths)

    # Files on the host

    def mkdir(self, name: str | Path) -> Path:
        path = self.workspace / name
        if not path.is_dir():
            self.mkdir(path.parent)
            path.mkdir()
            os.chown(path, self.uid, self.gid)
        return path

    def write(self, name: str | Path, content: str | bytes = "", mode: int = 0o644) -> Path:
        path = self.workspace / name
        self.mkdir(path.parent)
        path.write_bytes(content if isinstance(content, bytes) else _unindent(content).encode())
        os.chown(path, self.uid, self.gid)
        path.chmod(mode)
        return path

    def write_script(self, name: str | Path, body: str) -> Path:
        return self.write(name, f"#!/bin/sh\n{_unindent(body)}\n", mode=0o755)

    def symlink(self, name: str | Path, target: str | Path) -> Path:
        path = self.workspace / name
        self.mkdir(path.parent)
        path.symlink_to(target)
        os.lchown(path, self.uid, self.gid)
        return path

    # Commands on the host

    def start_on_host(self, *command: object, **popen: Any) -> subprocess.Popen[bytes]:
        """A session of its own keeps the command away from the terminal that runs the tests."""
        settings = {
            "cwd": self.workspace,
            "env": self.env,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "start_new_session": True,
            "bufsize": 0,
        }
        arguments = [word if isinstance(word, bytes) else str(word) for word in command]
        return subprocess.Popen(arguments, **settings | self.credentials | popen)

    def host(
        self, *command: object, feed: bytes | None = None, deadline: float = DEADLINE, **popen: Any
    ) -> Outcome:
        if feed is not None:
            popen["stdin"] = subprocess.PIPE
        return finish(self.start_on_host(*command, **popen), feed, deadline)

    def host_sh(self, script: str, **how: Any) -> Outcome:
        return self.host("sh", "-ec", _unindent(script), **how)

    def host_attempt(self, statements: str, **how: Any) -> str:
        return self.host("python3", "-Ic", ATTEMPT, _unindent(statements), **how).output

    def host_with_mounts(self, mounts: str, *command: object, **how: Any) -> Outcome:
        """Runs the shell script `mounts`, then the command, in a mount namespace of their own."""
        require("unshare", "mount", "setpriv")
        unshare = ["unshare", "--mount"]
        if not self.is_root:
            unshare += ["--map-current-user", "--keep-caps"]
            command = ("setpriv", "--ambient-caps=-all", "--inh-caps=-all", *command)
        return self.host(*unshare, "sh", "-ec", f'{mounts}\nexec "$@"', "sh", *command, **how)

    # Commands under sandtrap

    def sandtrap(self, *arguments: object, **how: Any) -> Outcome:
        return self.host(self.binary, *arguments, **how)

    def run(self, *arguments: object, **how: Any) -> Outcome:
        return self.host(*self._command_line(arguments, how), **how)

    def start(self, *arguments: object, **popen: Any) -> subprocess.Popen[bytes]:
        return self.start_on_host(*self._command_line(arguments, popen), **popen)

    def launcher(self, *options: object) -> str:
        """Shell code that runs the words after it in a sandbox."""
        return shlex.join(map(str, self._command_line((*options, "--"), {})))

    def sh(self, script: str, *options: object, **how: Any) -> Outcome:
        return self.run(*options, "--", "sh", "-ec", as_spelt_inside(_unindent(script)), **how)

    def python(self, program: str, *options: object, **how: Any) -> Outcome:
        return self.run(*options, "--", "python3", "-c", _unindent(program), **how)

    def attempt(self, statements: str, *options: object, **how: Any) -> str:
        """Gives "ok" or an error's name, so a sandbox that fails to start is never a denial."""
        probe = ["python3", "-Ic", ATTEMPT, _unindent(statements)]
        return as_any_wall(self.run(*options, "--", *probe, **how).output)

    def attempt_read(self, path: str | Path, *options: object, **how: Any) -> str:
        return self.attempt(f"open({str(path)!r}).close()", *options, **how)

    def attempt_write(self, path: str | Path, *options: object, **how: Any) -> str:
        return self.attempt(f"open({str(path)!r}, 'a').close()", *options, **how)

    def refusal(self, *options: object, **how: Any) -> str:
        return self.run(*options, "--", "echo", "started", **how).complaint()

    def _command_line(self, arguments: tuple[object, ...], how: dict[str, Any]) -> list[object]:
        """Each command gets a new session, since a session's commands share one policy."""
        if self.kind is Kind.SINGLE:
            return [self.binary, "run", *self.run_options, *arguments]
        end = arguments.index("--")
        options, command = [*self.run_options, *arguments[:end]], list(arguments[end + 1 :])
        session = self.latest_session = next(self._session_names)
        if self.kind is Kind.WARM:
            # This call starts the interpreter. Whatever makes it fail also fails the call after it.
            but_streams = {key: how[key] for key in how.keys() - {"feed", "stdin", "stdout"}}
            self.sandtrap("python", "-s", session, *options, "-c", "pass", **but_streams)
        return [self.binary, *self.kind.arguments(session, options, command)]


def finish(
    process: subprocess.Popen[bytes], feed: bytes | None = None, deadline: float = DEADLINE
) -> Outcome:
    """Waits for the process, and for everything else that holds its output open."""
    streams = process.communicate(feed, timeout=deadline)
    stdout, stderr = ((data or b"").decode(errors="surrogateescape") for data in streams)
    return Outcome(process.returncode, stdout, stderr)


def next_line(process: subprocess.Popen[bytes]) -> bytes:
    assert process.stdout is not None
    readable, _, _ = select.select([process.stdout], [], [], DEADLINE)
    assert readable, "the command printed nothing"
    return process.stdout.readline()


def _unindent(text: str) -> str:
    return dedent(text[1:]) if text.startswith("\n") else text
